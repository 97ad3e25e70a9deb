/* Steps the policy through raw floats. In: 1 for a fresh start or else 0, then the inputs. Out: the outputs. */
#include <stdio.h>
#include <string.h>

#include "policy.h"

static float row[1 + ROBOTRL_INPUT_SIZE], state[1 + ROBOTRL_STATE_SIZE], outputs[ROBOTRL_OUTPUT_SIZE];

int main(void) {
    while (fread(row, sizeof row, 1, stdin) == 1) {
        if (row[0] != 0) memset(state, 0, sizeof state);
        robotrl_policy_step(row + 1, state, outputs);
        if (fwrite(outputs, sizeof outputs, 1, stdout) != 1) return 1;
    }
    return 0;
}
