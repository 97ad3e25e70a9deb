#define LOG_GROUP_START(group)
#define LOG_ADD(type, name, address) uint8_t logged_##name(void) { return *(address); }
#define LOG_GROUP_STOP(group)
