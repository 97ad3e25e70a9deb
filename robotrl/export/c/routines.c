/* The routines that translated operators call. `source.py` splits this file at its empty lines, and copies into
 * policy.c those that the policy uses. */

static float larger(float a, float b) { return a > b || isnan(a) ? a : b; }

static float smaller(float a, float b) { return a < b || isnan(a) ? a : b; }

static float clip(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

static float sigmoid(float x) { return 1 / (1 + expf(-x)); }

static float softplus(float x) { return (x > 0 ? x : 0) + log1pf(expf(-fabsf(x))); }

/* With the divisor's sign. */
static float modulo(float x, float divisor) {
    const float rest = fmodf(x, divisor);
    return rest != 0 && (rest < 0) != (divisor < 0) ? rest + divisor : rest;
}

/* Counted from the end if negative, and never outside the table, even from a damaged state. */
static long within(float index, long size) {
    if (index < 0) index += (float)size;
    return index >= (float)size ? size - 1 : index > 0 ? (long)index : 0;
}

/* y = w x. Four rows at once share each load of x, and the loop's own cost. */
static void dense(float *y, const float *x, const float *w, long rows, long columns) {
    for (; rows >= 4; rows -= 4, w += 4 * columns) {
        float a = 0, b = 0, c = 0, d = 0;
        for (long k = 0; k < columns; ++k) {
            a += w[k] * x[k];
            b += w[columns + k] * x[k];
            c += w[2 * columns + k] * x[k];
            d += w[3 * columns + k] * x[k];
        }
        *y++ = a, *y++ = b, *y++ = c, *y++ = d;
    }
    for (; rows > 0; --rows, w += columns) {
        float a = 0;
        for (long k = 0; k < columns; ++k) a += w[k] * x[k];
        *y++ = a;
    }
}
