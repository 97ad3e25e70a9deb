/* As much of the Crazyflie firmware as the controller sees. Only the names matter: the controller is built against
 * whichever declarations are on the include path. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#define STABILIZER_NR_OF_MOTORS 4
#define RATE_MAIN_LOOP 1000

typedef uint32_t stabilizerStep_t;
typedef struct { float x, y, z; } Triple;
typedef struct { float x, y, z, w; } quaternion_t;
typedef enum { modeDisable, modeAbs, modeVelocity } Mode;
typedef enum { controlModeLegacy, controlModeForceTorque, controlModeForce } ControlMode;

typedef struct { Triple gyro; } sensorData_t;
typedef struct { quaternion_t attitudeQuaternion; Triple position, velocity; } state_t;
typedef struct { struct { Mode x, y, z; } mode; float thrust; Triple position, velocity; } setpoint_t;
typedef struct { ControlMode controlMode; float normalizedForces[STABILIZER_NR_OF_MOTORS]; } control_t;

void controllerOutOfTreeInit(void);
bool controllerOutOfTreeTest(void);
void controllerOutOfTree(control_t *, const setpoint_t *, const sensorData_t *, const state_t *, stabilizerStep_t);
