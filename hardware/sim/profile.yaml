# A simulated robot in the controller's own process. It fits any robot; docs/profiles.md lists what can be set.
format: 1
driver: sim
connection:
  start: lying
ramps:
  hoist: 1.5  # the simulated hoist of a biped has done its work by then
