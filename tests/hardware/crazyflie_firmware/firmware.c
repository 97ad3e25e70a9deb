/* The firmware's side of the controller's calls. Its PID controller only notes what it was asked. */
#include "controller_pid.h"
#include "supervisor.h"

bool motors_allowed;
struct { uint32_t count; struct { uint32_t z_mode, tick; } first[4]; } pid_calls;

bool supervisorAreMotorsAllowedToRun(void) { return motors_allowed; }

void controllerPidInit(void) {}

bool controllerPidTest(void) { return true; }

void controllerPid(control_t *control, const setpoint_t *setpoint, const sensorData_t *sensors, const state_t *state,
                   stabilizerStep_t tick) {
    control->controlMode = controlModeLegacy;
    if (pid_calls.count < 4) {
        pid_calls.first[pid_calls.count].z_mode = setpoint->mode.z;
        pid_calls.first[pid_calls.count].tick = tick;
    }
    ++pid_calls.count;
}
