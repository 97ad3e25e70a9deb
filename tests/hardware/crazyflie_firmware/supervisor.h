bool supervisorAreMotorsAllowedToRun(void);
