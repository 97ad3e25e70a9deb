/* The Crazyflie firmware's out-of-tree controller: an exported policy flies position setpoints, and the firmware's own
 * PID controller flies every other kind. See ../README.md. */
#include <math.h>
#include <string.h>

#include "controller.h"
#include "controller_pid.h"
#include "log.h"
#include "platform_defaults.h"
#include "supervisor.h"

#define DEBUG_MODULE "ROBOTRL"
#include "debug.h"

#include "policy.h"

#if ROBOTRL_ROTOR_THRUST_SIZE != STABILIZER_NR_OF_MOTORS || ROBOTRL_OUTPUT_SIZE != STABILIZER_NR_OF_MOTORS
#error "The policy must give rotor_thrust for four rotors. One that gives body rates flies over the radio."
#endif
/* The preprocessor reads an undefined name as 0. */
#if ROBOTRL_INPUT_SIZE != ROBOTRL_IMU_QUAT_SIZE + ROBOTRL_IMU_GYRO_SIZE + ROBOTRL_BASE_POS_SIZE + \
                              ROBOTRL_BASE_VEL_SIZE + ROBOTRL_GOAL_POS_SIZE + ROBOTRL_GOAL_VEL_SIZE
#error "The policy may read only imu_quat, imu_gyro, base_pos, base_vel, goal_pos and goal_vel."
#endif
#if RATE_MAIN_LOOP % ROBOTRL_CONTROL_HZ != 0
#error "The policy's control_hz must divide the firmware's 1000 Hz."
#endif
#ifndef CONFIG_ENABLE_THRUST_BAT_COMPENSATED
#error "Set CONFIG_ENABLE_THRUST_BAT_COMPENSATED: without it a motor's command is not proportional to its thrust."
#endif

#define TICKS_PER_STEP (RATE_MAIN_LOOP / ROBOTRL_CONTROL_HZ)
#define RADIANS_PER_DEGREE 0.017453293f
#define THRUST_TOLERANCE 0.1f

enum { PILOT_NONE, PILOT_POLICY, PILOT_PID };
enum { FAULT_NONE, FAULT_OUTPUT, FAULT_INPUT };

static uint8_t pilot, fault;
static uint32_t ticksToStep;
static float inputs[ROBOTRL_INPUT_SIZE], memory[1 + ROBOTRL_STATE_SIZE], thrusts[ROBOTRL_OUTPUT_SIZE];

static bool allFinite(const float *values, int count) {
    for (int i = 0; i < count; ++i) {
        if (!isfinite(values[i])) return false;
    }
    return true;
}

static bool fitsThisVehicle(void) {
#ifdef ROBOTRL_MAX_ROTOR_THRUST
    static const float trained[] = ROBOTRL_MAX_ROTOR_THRUST;
    return fabsf(trained[0] - THRUST_MAX) <= THRUST_TOLERANCE * THRUST_MAX;
#else
    return true;
#endif
}

/* The supervisor's stop is a setpoint of zeros, and so is a pilot's closed throttle. */
static bool asksForThrust(const setpoint_t *setpoint) {
    return setpoint->mode.z != modeDisable || setpoint->thrust > 0;
}

/* The supervisor levels the vehicle by disabling x and y, which leaves the last position in the setpoint. */
static bool asksForPosition(const setpoint_t *setpoint) {
    return setpoint->mode.x == modeAbs && setpoint->mode.y == modeAbs && setpoint->mode.z == modeAbs;
}

static inline void put(int offset, float scale, float x, float y, float z) {
    inputs[offset] = scale * x;
    inputs[offset + 1] = scale * y;
    inputs[offset + 2] = scale * z;
}

/* The firmware's axes are the policy's. Only its Euler pitch is inverted, and that is not read. */
static void readInputs(const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state) {
#ifdef ROBOTRL_IMU_QUAT_OFFSET
    const quaternion_t *turn = &state->attitudeQuaternion;
    inputs[ROBOTRL_IMU_QUAT_OFFSET] = turn->w;
    put(ROBOTRL_IMU_QUAT_OFFSET + 1, 1, turn->x, turn->y, turn->z);
#endif
#ifdef ROBOTRL_IMU_GYRO_OFFSET
    put(ROBOTRL_IMU_GYRO_OFFSET, RADIANS_PER_DEGREE, sensors->gyro.x, sensors->gyro.y, sensors->gyro.z);
#endif
#ifdef ROBOTRL_BASE_POS_OFFSET
    put(ROBOTRL_BASE_POS_OFFSET, 1, state->position.x, state->position.y, state->position.z);
#endif
#ifdef ROBOTRL_BASE_VEL_OFFSET
    put(ROBOTRL_BASE_VEL_OFFSET, 1, state->velocity.x, state->velocity.y, state->velocity.z);
#endif
#ifdef ROBOTRL_GOAL_POS_OFFSET
    put(ROBOTRL_GOAL_POS_OFFSET, 1, setpoint->position.x, setpoint->position.y, setpoint->position.z);
#endif
#ifdef ROBOTRL_GOAL_VEL_OFFSET
    put(ROBOTRL_GOAL_VEL_OFFSET, 1, setpoint->velocity.x, setpoint->velocity.y, setpoint->velocity.z);
#endif
}

static void stepPolicy(void) {
    if (pilot != PILOT_POLICY) {
        memset(memory, 0, sizeof memory);
        ticksToStep = 0;
    }
    if (ticksToStep-- > 0) return;
    ticksToStep = TICKS_PER_STEP - 1;
    robotrl_policy_step(inputs, memory, thrusts);
    if (!allFinite(thrusts, ROBOTRL_OUTPUT_SIZE)) {
        fault = FAULT_OUTPUT;
        DEBUG_PRINT("Thrust not finite: PID takes over\n");
    }
}

static void applyThrusts(control_t *control) {
    control->controlMode = controlModeForce;
    for (int motor = 0; motor < STABILIZER_NR_OF_MOTORS; ++motor) {
        control->normalizedForces[motor] = fminf(fmaxf(thrusts[motor] / THRUST_MAX, 0), 1);
    }
}

static void stopMotors(control_t *control) {
    pilot = PILOT_NONE;
    memset(thrusts, 0, sizeof thrusts);
    applyThrusts(control);
}

static void flyByPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state,
                     stabilizerStep_t tick) {
    if (pilot != PILOT_PID) {
        /* Zero thrust makes it forget its integrals and adopt the present heading. All its loops run on tick 0, so
         * there is thrust at once. */
        static const setpoint_t idle;
        tick = 0;
        controllerPid(control, &idle, sensors, state, tick);
        pilot = PILOT_PID;
    }
    controllerPid(control, setpoint, sensors, state, tick);
}

void controllerOutOfTreeInit(void) {
    pilot = PILOT_NONE;
    fault = FAULT_NONE;
    controllerPidInit();
}

/* A failed self-test keeps the firmware from starting. */
bool controllerOutOfTreeTest(void) {
    if (!fitsThisVehicle()) {
        DEBUG_PRINT("The policy was trained for other motors [FAIL]\n");
        return false;
    }
    return controllerPidTest();
}

void controllerOutOfTree(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors,
                         const state_t *state, const stabilizerStep_t tick) {
    if (!supervisorAreMotorsAllowedToRun() || !asksForThrust(setpoint)) {
        fault = FAULT_NONE;
        stopMotors(control);
        return;
    }
    if (asksForPosition(setpoint) && fault != FAULT_INPUT) {
        readInputs(setpoint, sensors, state);
        if (!allFinite(inputs, ROBOTRL_INPUT_SIZE)) {
            fault = FAULT_INPUT;
            DEBUG_PRINT("Estimate or goal not finite: motors off\n");
        }
        if (fault == FAULT_NONE) stepPolicy();
    }
    if (fault == FAULT_INPUT) {
        stopMotors(control);
    } else if (fault == FAULT_NONE && asksForPosition(setpoint)) {
        pilot = PILOT_POLICY;
        applyThrusts(control);
    } else {
        flyByPid(control, setpoint, sensors, state, tick);
    }
}

LOG_GROUP_START(robotrl)
LOG_ADD(LOG_UINT8, pilot, &pilot)
LOG_ADD(LOG_UINT8, fault, &fault)
LOG_GROUP_STOP(robotrl)
