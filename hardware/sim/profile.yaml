# A simulated robot in the controller's own process. It fits any robot; docs/profiles.md lists what can be set.
format: 1
driver: sim
connection:
  start: lying
