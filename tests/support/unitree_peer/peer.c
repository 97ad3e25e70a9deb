/* A robot with no physics, on Cyclone DDS's C library: `peer DOMAIN [CONFIGURATION]`, built with -DG1 for
 * that robot. Without a configuration it stays on loopback.
 *
 * Once its built-in controller is released, each motor reports the last command with a right CRC:
 * q and dq as commanded, and kp + kd / 100 as its torque. `tick` counts those commands. */
#include <dds/dds.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "unitree.h"

#ifdef G1
#define TYPE(name) unitree_hg_msg_dds__##name
#define MOTORS 29
#else
#define TYPE(name) unitree_go_msg_dds__##name
#define MOTORS 12
#endif
#define API(name) unitree_api_msg_dds__##name

static const char LOOPBACK_ONLY[] =
    "<General><Interfaces><NetworkInterface address='127.0.0.1'/></Interfaces>"
    "<AllowMulticast>false</AllowMulticast></General>"
    "<Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address='127.0.0.1'/></Peers></Discovery>";

static TYPE(LowState_) state;
static bool released;

static uint32_t crc_before_last_word(const void *message, size_t size) {
  uint32_t crc = 0xFFFFFFFF, word;
  for (size_t at = 0; at + 4 < size; at += 4) {
    memcpy(&word, (const char *)message + at, 4);
    crc ^= word;
    for (int bit = 0; bit < 32; bit++) crc = (crc << 1) ^ (crc >> 31 ? 0x04C11DB7 : 0);
  }
  return crc;
}

static bool take(dds_entity_t reader, void *message) {
  dds_sample_info_t info;
  return dds_take(reader, &message, &info, 1, 1) == 1 && info.valid_data;
}

static void power_on(void) {
  const float rolled_30_degrees[4] = {0.96592583f, 0.25881905f, 0, 0}, gyroscope[3] = {0.1f, -0.2f, 0.3f};
  memcpy(state.imu_state.quaternion, rolled_30_degrees, sizeof rolled_30_degrees);
  memcpy(state.imu_state.gyroscope, gyroscope, sizeof gyroscope);
  for (int i = 0; i < MOTORS; i++) {
    state.motor_state[i].q = i / 100.0f;
#ifdef G1
    state.motor_state[i].temperature[0] = 20;
    state.motor_state[i].temperature[1] = 30 + i;
#else
    state.motor_state[i].temperature = i ? 30 + i : (uint8_t)-5;
#endif
  }
#ifdef G1
  state.mode_machine = 5;
#else
  state.bms_state.soc = 73;
#endif
}

static void obey(const TYPE(LowCmd_) * command) {
#ifdef G1
  bool header_right = command->mode_pr == 0 && command->mode_machine == state.mode_machine;
#else
  bool header_right = command->head[0] == 0xFE && command->head[1] == 0xEF && command->level_flag == 0xFF;
#endif
  if (!released || !header_right || command->crc != crc_before_last_word(command, sizeof *command)) return;
  for (int i = 0; i < MOTORS; i++) {
    const TYPE(MotorCmd_) *motor = &command->motor_cmd[i];
    if (motor->mode != 1) continue;
    state.motor_state[i].q = motor->q;
    state.motor_state[i].dq = motor->dq;
    state.motor_state[i].tau_est = motor->kp + motor->kd / 100;
  }
  state.tick++;
}

int main(int argc, char **argv) {
  int domain = argc > 1 ? atoi(argv[1]) : 0;
  if (domain <= 0 || dds_create_domain(domain, argc > 2 ? argv[2] : LOOPBACK_ONLY) < 0) {
    fputs("usage: peer DOMAIN [CONFIGURATION]; the domain is not 0\n", stderr);
    return 2;
  }
  dds_entity_t node = dds_create_participant(domain, NULL, NULL);
#define OPEN(role, name, type) dds_create_##role(node, dds_create_topic(node, &type, name, NULL, NULL), NULL, NULL)
  dds_entity_t commands = OPEN(reader, "rt/lowcmd", TYPE(LowCmd__desc));
  dds_entity_t states = OPEN(writer, "rt/lowstate", TYPE(LowState__desc));
  dds_entity_t requests = OPEN(reader, "rt/api/motion_switcher/request", API(Request__desc));
  dds_entity_t responses = OPEN(writer, "rt/api/motion_switcher/response", API(Response__desc));

  static TYPE(LowCmd_) command; /* static, so that the padding under the CRC is zero */
  static API(Request_) request;
  for (power_on();; dds_sleepfor(DDS_MSECS(2))) {
    if (take(requests, &request)) {
      released |= request.header.identity.api_id == 1003;
      API(Response_) response = {.header.identity = request.header.identity};
      response.data = released ? "{\"form\":\"0\",\"name\":\"\"}" : "{\"form\":\"0\",\"name\":\"normal\"}";
      dds_write(responses, &response);
    }
    if (take(commands, &command)) obey(&command);
    state.crc = crc_before_last_word(&state, sizeof state);
    dds_write(states, &state);
  }
}
