list: --json
import: --action-scale --armature --damping --feet --friction --gripper --json --kd --kind --kp --length-scale --max-speed
  --max-thrust --max-torque --meshes --name --out --overwrite --package-path --passive --picture --pose --rotors
  --tool --wheels --workspace --xacro-args
train go2 walk: --learning-rate --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init
  --json --max-contacts --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.com-offset --randomize.command-delay --randomize.friction
  --randomize.gyro-bias --randomize.gyro-noise --randomize.joint-friction-scale --randomize.joint-pos-bias --randomize.joint-pos-noise
  --randomize.joint-vel-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.payload --randomize.sensor-delay --randomize.shove-seconds --randomize.shove-speed --randomize.tilt-bias
  --randomize.tilt-noise --resume --seed --sim --snapshot-share --snapshots --steps --task.catch-speed --task.catch-up.gain
  --task.catch-up.largest --task.catch-up.seconds --task.catch-up.unwind --task.clock-shift --task.command-seconds
  --task.control-hz --task.corner-share --task.crouch --task.episode-seconds --task.forward-speed --task.gait-hz
  --task.held --task.history --task.sideways-speed --task.standing-share --task.step-height --task.substeps --task.weights.alive
  --task.weights.bounce --task.weights.crossing --task.weights.drift --task.weights.effort --task.weights.gait --task.weights.height
  --task.weights.jitter --task.weights.limits --task.weights.pose --task.weights.slip --task.weights.smoothness
  --task.weights.upright --task.weights.velocity --task.weights.wobble --task.weights.yaw-rate --task.yaw-rate --terrain
  --ppo.optimizer
train go2 rough: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.com-offset --randomize.command-delay --randomize.friction
  --randomize.gyro-bias --randomize.gyro-noise --randomize.joint-friction-scale --randomize.joint-pos-bias --randomize.joint-pos-noise
  --randomize.joint-vel-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.payload --randomize.sensor-delay --randomize.shove-seconds --randomize.shove-speed --randomize.tilt-bias
  --randomize.tilt-noise --resume --seed --sim --snapshot-share --snapshots --steps --task.catch-speed --task.catch-up.gain
  --task.catch-up.largest --task.catch-up.seconds --task.catch-up.unwind --task.clock-shift --task.command-seconds
  --task.control-hz --task.corner-share --task.crossing-share --task.crouch --task.episode-seconds --task.forward-speed
  --task.gait-hz --task.held --task.history --task.sideways-speed --task.standing-share --task.step-height --task.substeps
  --task.terrain.bumps --task.terrain.first-level --task.terrain.level-step --task.terrain.mix.bumps --task.terrain.mix.flat
  --task.terrain.mix.slopes --task.terrain.mix.soft --task.terrain.mix.stairs --task.terrain.slopes --task.terrain.soft
  --task.terrain.stairs --task.terrain.tread --task.uneven-pace --task.weights.alive --task.weights.bounce --task.weights.crossing
  --task.weights.drift --task.weights.effort --task.weights.gait --task.weights.height --task.weights.jitter --task.weights.limits
  --task.weights.pose --task.weights.slip --task.weights.smoothness --task.weights.upright --task.weights.velocity
  --task.weights.wobble --task.weights.yaw-rate --task.yaw-rate --terrain --ppo.optimizer
train go2 mimic: --motion --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json
  --max-contacts --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.com-offset --randomize.command-delay --randomize.friction
  --randomize.gyro-bias --randomize.gyro-noise --randomize.joint-friction-scale --randomize.joint-pos-bias --randomize.joint-pos-noise
  --randomize.joint-vel-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.payload --randomize.sensor-delay --randomize.shove-seconds --randomize.shove-speed --randomize.tilt-bias
  --randomize.tilt-noise --resume --seed --sim --snapshot-share --snapshots --steps --task.command-seconds --task.control-hz
  --task.episode-seconds --task.failure-focus --task.hold-seconds --task.loop --task.motion --task.reference-start-share
  --task.substeps --task.tolerance --task.weights.alive --task.weights.feet --task.weights.heading --task.weights.height
  --task.weights.joint-speed --task.weights.lag --task.weights.lean --task.weights.limits --task.weights.pose --task.weights.slip
  --task.weights.smoothness --task.weights.spin --task.weights.velocity --terrain --ppo.optimizer
train so101 reach: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.backlash-scale --randomize.camera.ambient --randomize.camera.blotches
  --randomize.camera.colour --randomize.camera.delay --randomize.camera.depth-holes --randomize.camera.depth-noise
  --randomize.camera.exposure --randomize.camera.light-slant --randomize.camera.noise --randomize.camera.pos --randomize.camera.table-colour
  --randomize.camera.table-grey --randomize.camera.tint --randomize.camera.turn-deg --randomize.camera.zoom --randomize.command-delay
  --randomize.cube-mass --randomize.cube-size --randomize.friction --randomize.joint-friction-scale --randomize.joint-pos-bias
  --randomize.joint-pos-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.object-bias --randomize.object-delay --randomize.object-noise --randomize.speed-scale --resume --seed
  --sim --snapshot-share --snapshots --steps --task.control-hz --task.episode-seconds --task.hold-seconds --task.joint-speed
  --task.reward --task.seen-by --task.start-spread --task.substeps --task.tolerance --terrain --ppo.optimizer
train so101 push: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.backlash-scale --randomize.camera.ambient --randomize.camera.blotches
  --randomize.camera.colour --randomize.camera.delay --randomize.camera.depth-holes --randomize.camera.depth-noise
  --randomize.camera.exposure --randomize.camera.light-slant --randomize.camera.noise --randomize.camera.pos --randomize.camera.table-colour
  --randomize.camera.table-grey --randomize.camera.tint --randomize.camera.turn-deg --randomize.camera.zoom --randomize.command-delay
  --randomize.cube-mass --randomize.cube-size --randomize.friction --randomize.joint-friction-scale --randomize.joint-pos-bias
  --randomize.joint-pos-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.object-bias --randomize.object-delay --randomize.object-noise --randomize.speed-scale --resume --seed
  --sim --snapshot-share --snapshots --steps --task.control-hz --task.episode-seconds --task.hold-seconds --task.joint-speed
  --task.reward --task.seen-by --task.start-spread --task.substeps --task.tolerance --terrain --ppo.optimizer
train so101 pick: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.armature-scale --randomize.backlash-scale --randomize.camera.ambient --randomize.camera.blotches
  --randomize.camera.colour --randomize.camera.delay --randomize.camera.depth-holes --randomize.camera.depth-noise
  --randomize.camera.exposure --randomize.camera.light-slant --randomize.camera.noise --randomize.camera.pos --randomize.camera.table-colour
  --randomize.camera.table-grey --randomize.camera.tint --randomize.camera.turn-deg --randomize.camera.zoom --randomize.command-delay
  --randomize.cube-mass --randomize.cube-size --randomize.friction --randomize.joint-friction-scale --randomize.joint-pos-bias
  --randomize.joint-pos-noise --randomize.kd-scale --randomize.kp-scale --randomize.mass-scale --randomize.motor-strength
  --randomize.object-bias --randomize.object-delay --randomize.object-noise --randomize.speed-scale --resume --seed
  --sim --snapshot-share --snapshots --steps --task.control-hz --task.episode-seconds --task.hold-seconds --task.joint-speed
  --task.reward --task.seen-by --task.start-spread --task.substeps --task.tolerance --terrain --ppo.optimizer
train crazyflie hover: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.com-offset --randomize.command-delay --randomize.drag-scale --randomize.flow-drift --randomize.gyro-noise
  --randomize.lag-scale --randomize.link-delay --randomize.mass-scale --randomize.position-noise --randomize.rate-gain-scale
  --randomize.rotor-strength --randomize.tilt-noise --randomize.velocity-noise --randomize.wind --resume --seed
  --sim --snapshot-share --snapshots --steps --task.action --task.approach-rate --task.control-hz --task.curriculum
  --task.episode-seconds --task.max-tilt --task.reach --task.starts.distance --task.starts.far-distance --task.starts.far-share
  --task.starts.ground-share --task.starts.height --task.starts.speed --task.starts.spin --task.starts.tilt --task.substeps
  --task.weights.aim --task.weights.approach --task.weights.precision --task.weights.smoothness --task.weights.swing
  --task.weights.tilt --task.weights.yaw-rate --terrain --ppo.optimizer
train crazyflie track: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.com-offset --randomize.command-delay --randomize.drag-scale --randomize.flow-drift --randomize.gyro-noise
  --randomize.lag-scale --randomize.link-delay --randomize.mass-scale --randomize.position-noise --randomize.rate-gain-scale
  --randomize.rotor-strength --randomize.tilt-noise --randomize.velocity-noise --randomize.wind --resume --seed
  --sim --snapshot-share --snapshots --steps --task.action --task.approach-rate --task.control-hz --task.curriculum
  --task.episode-seconds --task.goal.acceleration --task.goal.flying-start-share --task.goal.path --task.goal.ramp-seconds
  --task.goal.slow-interval --task.goal.slow-share --task.goal.speed --task.max-tilt --task.reach --task.starts.distance
  --task.starts.far-distance --task.starts.far-share --task.starts.ground-share --task.starts.height --task.starts.speed
  --task.starts.spin --task.starts.tilt --task.substeps --task.weights.aim --task.weights.approach --task.weights.precision
  --task.weights.smoothness --task.weights.swing --task.weights.tilt --task.weights.yaw-rate --terrain --ppo.optimizer
train crazyflie swarm: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json --max-contacts
  --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.com-offset --randomize.command-delay --randomize.drag-scale --randomize.flow-drift --randomize.gyro-noise
  --randomize.lag-scale --randomize.link-delay --randomize.mass-scale --randomize.neighbor-delay --randomize.neighbor-noise
  --randomize.neighbor-velocity-noise --randomize.position-noise --randomize.rate-gain-scale --randomize.rotor-strength
  --randomize.tilt-noise --randomize.velocity-noise --randomize.wind --resume --seed --sim --snapshot-share --snapshots
  --steps --task.action --task.approach-rate --task.arrival --task.control-hz --task.curriculum --task.episode-seconds
  --task.margin --task.max-tilt --task.neighbors --task.obstacles --task.reach --task.replay-share --task.room.cell
  --task.room.cells --task.room.density --task.room.drones --task.room.height-spread --task.room.huddle-share --task.room.pillar-radius
  --task.room.pillar-shift --task.room.swap-share --task.sight --task.starts.distance --task.starts.far-distance
  --task.starts.far-share --task.starts.ground-share --task.starts.height --task.starts.speed --task.starts.spin
  --task.starts.tilt --task.substeps --task.weights.approach --task.weights.closing --task.weights.collision --task.weights.contact
  --task.weights.keep-right --task.weights.precision --task.weights.proximity --task.weights.swing --terrain --ppo.optimizer
train turtlebot3 navigate: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json
  --max-contacts --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.command-delay --randomize.distance-error --randomize.dropped-beams --randomize.friction
  --randomize.gyro-noise --randomize.heading-drift --randomize.kd-scale --randomize.neighbor-noise --randomize.origin
  --randomize.range-noise --randomize.speed-noise --resume --seed --sim --snapshot-share --snapshots --steps --task.beams
  --task.control-hz --task.episode-seconds --task.fewest-rooms --task.goal-radius --task.margin --task.max-speed
  --task.max-turn-rate --task.rooms.crate-side --task.rooms.crates --task.rooms.divided --task.rooms.doorway --task.rooms.post-radius
  --task.rooms.posts --task.rooms.side --task.rooms.wall-length --task.rooms.walls --task.scan-range --task.substeps
  --task.weights.closeness --task.weights.progress --task.weights.safe --task.weights.smoothness --terrain --ppo.optimizer
  --task.say-when-lost
train turtlebot3 crowd: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --init --json
  --max-contacts --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden --ppo.critic-learning-rate
  --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs --ppo.estimate-weight --ppo.final-learning-rate-share
  --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate --ppo.max-gradient-norm --ppo.memory --ppo.memory-size
  --ppo.minibatches --ppo.precision --ppo.prediction-weight --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace
  --ppo.window --randomize.command-delay --randomize.distance-error --randomize.dropped-beams --randomize.friction
  --randomize.gyro-noise --randomize.heading-drift --randomize.kd-scale --randomize.neighbor-noise --randomize.origin
  --randomize.range-noise --randomize.speed-noise --resume --seed --sim --snapshot-share --snapshots --steps --task.beams
  --task.control-hz --task.episode-seconds --task.fewest-rooms --task.goal-radius --task.margin --task.max-speed
  --task.max-turn-rate --task.neighbors --task.people.count --task.people.radius --task.people.speed --task.rooms.crate-side
  --task.rooms.crates --task.rooms.divided --task.rooms.doorway --task.rooms.post-radius --task.rooms.posts --task.rooms.side
  --task.rooms.wall-length --task.rooms.walls --task.scan-range --task.substeps --task.weights.closeness --task.weights.progress
  --task.weights.safe --task.weights.smoothness --terrain --ppo.optimizer --task.say-when-lost
record so101 pick: --camera --cameras --device --episodes --json --keep-failures --noise --out --picture-size --policy
  --seed --sim --task.control-hz --task.episode-seconds --task.hold-seconds --task.joint-speed --task.reward --task.seen-by
  --task.start-spread --task.substeps --task.tolerance --max-contacts
record --profile so101: --connect --driver --episodes --fps --goal --json --leader --object --out --policy --profile
  --remote --resume --seconds
imitate DATA: --denoise-steps --camera --picture-size --augment.colour --augment.shift --augment.zoom --batch --cameras
  --checkpoint-seconds --config --device --ema --full-report --input-noise --json --learning-rate --network.chunk
  --network.denoise-steps --network.hidden --network.model --out --pictures.channels --pictures.keypoints --pictures.size
  --resume --robot --seed --steps --task --units.flipped --units.goal-pos --units.gripper --units.joints --units.lengths
  --units.object-pos --units.rename --units.zeros --validation-share --weight-decay
finetune tests/formats/imitated: --learning-rate --checkpoint-seconds --config --cuda-graphs --device --envs --final-noise-share
  --full-report --grpo.group --grpo.success-filter --json --max-contacts --method --noise --out --overlap --ppo.clip
  --ppo.critic-hidden --ppo.critic-learning-rate --ppo.critic-warmup --ppo.discount --ppo.entropy-weight --ppo.epochs
  --ppo.estimate-weight --ppo.final-learning-rate-share --ppo.learning-rate --ppo.max-gradient-norm --ppo.minibatches
  --ppo.precision --ppo.rollout-steps --ppo.trace --randomize.armature-scale --randomize.backlash-scale --randomize.camera.ambient
  --randomize.camera.blotches --randomize.camera.colour --randomize.camera.delay --randomize.camera.depth-holes
  --randomize.camera.depth-noise --randomize.camera.exposure --randomize.camera.light-slant --randomize.camera.noise
  --randomize.camera.pos --randomize.camera.table-colour --randomize.camera.table-grey --randomize.camera.tint --randomize.camera.turn-deg
  --randomize.camera.zoom --randomize.command-delay --randomize.cube-mass --randomize.cube-size --randomize.friction
  --randomize.joint-friction-scale --randomize.joint-pos-bias --randomize.joint-pos-noise --randomize.kd-scale --randomize.kp-scale
  --randomize.mass-scale --randomize.motor-strength --randomize.object-bias --randomize.object-delay --randomize.object-noise
  --randomize.speed-scale --resume --sde-level --seed --sim --snapshot-share --snapshots --steps --task --task-file
  --task.control-hz --task.episode-seconds --task.hold-seconds --task.joint-speed --task.reward --task.seen-by --task.start-spread
  --task.substeps --task.tolerance --ppo.optimizer
improve RUN DATA: --validation-share --batch --checkpoint-seconds --config --critic-steps --demonstration-share
  --detour --device --ema --full-report --held-out-share --json --learning-rate --out --resume --seed --steps --takeover-penalty
  --task --task-file --temperature --units.flipped --units.goal-pos --units.gripper --units.joints --units.lengths
  --units.object-pos --units.rename --units.zeros --weight-decay
distill tests/formats/imitated: --batch --checkpoint-seconds --config --data --denoise-steps --device --ema --envs
  --full-report --json --learning-rate --out --resume --seed --steps --task --units.flipped --units.goal-pos --units.gripper
  --units.joints --units.lengths --units.object-pos --units.rename --units.zeros --weight-decay
distill tests/formats/trained: --checkpoint-seconds --config --cuda-graphs --device --envs --full-report --imitation-share
  --imitation-weight --json --max-contacts --out --overlap --ppo.attention --ppo.attention-size --ppo.clip --ppo.critic-hidden
  --ppo.critic-learning-rate --ppo.critic-warmup --ppo.deviation --ppo.discount --ppo.entropy-weight --ppo.epochs
  --ppo.estimate-weight --ppo.final-learning-rate-share --ppo.hidden --ppo.hold --ppo.information-cost --ppo.learning-rate
  --ppo.max-gradient-norm --ppo.memory --ppo.memory-size --ppo.minibatches --ppo.precision --ppo.prediction-weight
  --ppo.rollout-steps --ppo.symmetry --ppo.teacher --ppo.trace --ppo.window --randomize.armature-scale --randomize.com-offset
  --randomize.command-delay --randomize.friction --randomize.gyro-bias --randomize.gyro-noise --randomize.joint-friction-scale
  --randomize.joint-pos-bias --randomize.joint-pos-noise --randomize.joint-vel-noise --randomize.kd-scale --randomize.kp-scale
  --randomize.mass-scale --randomize.motor-strength --randomize.payload --randomize.sensor-delay --randomize.shove-seconds
  --randomize.shove-speed --randomize.tilt-bias --randomize.tilt-noise --resume --seed --sim --snapshot-share --snapshots
  --steps --task --task-file --task.catch-speed --task.catch-up.gain --task.catch-up.largest --task.catch-up.seconds
  --task.catch-up.unwind --task.clock-shift --task.command-seconds --task.control-hz --task.corner-share --task.crouch
  --task.episode-seconds --task.forward-speed --task.gait-hz --task.held --task.history --task.sideways-speed --task.standing-share
  --task.step-height --task.substeps --task.weights.alive --task.weights.bounce --task.weights.crossing --task.weights.drift
  --task.weights.effort --task.weights.gait --task.weights.height --task.weights.jitter --task.weights.limits --task.weights.pose
  --task.weights.slip --task.weights.smoothness --task.weights.upright --task.weights.velocity --task.weights.wobble
  --task.weights.yaw-rate --task.yaw-rate --ppo.optimizer
distill so101-push --camera: --cameras --picture-size --action-noise --batch --camera --checkpoint-seconds --colour
  --config --depth --device --envs --full-report --json --learning-rate --max-contacts --network.chunk --network.denoise-steps
  --network.hidden --network.model --out --randomize.armature-scale --randomize.backlash-scale --randomize.camera.ambient
  --randomize.camera.blotches --randomize.camera.colour --randomize.camera.delay --randomize.camera.depth-holes
  --randomize.camera.depth-noise --randomize.camera.exposure --randomize.camera.light-slant --randomize.camera.noise
  --randomize.camera.pos --randomize.camera.table-colour --randomize.camera.table-grey --randomize.camera.tint --randomize.camera.turn-deg
  --randomize.camera.zoom --randomize.command-delay --randomize.cube-mass --randomize.cube-size --randomize.friction
  --randomize.joint-friction-scale --randomize.joint-pos-bias --randomize.joint-pos-noise --randomize.kd-scale --randomize.kp-scale
  --randomize.mass-scale --randomize.motor-strength --randomize.object-bias --randomize.object-delay --randomize.object-noise
  --randomize.speed-scale --resume --reuse --robot --seed --sim --size --steps --task --task-file --task.control-hz
  --task.episode-seconds --task.hold-seconds --task.joint-speed --task.reward --task.seen-by --task.start-spread
  --task.substeps --task.tolerance --teacher-share
adopt: --json --layout --out --robot --rollout --tolerance
export: --c --json
eval: --blind --conditions --device --episodes --json --max-contacts --model --robot --seed --sim --task --terrain
play: --command --goal --host --json --model --port --robot --seconds --seed --sim --task --terrain --video --device
  --max-contacts
check: --driver --html --json --model --profile --quick --robot --sim --task
run: --duration --command --connect --driver --dry-run --excite --excite-size --goal --hold-to-run --json --log
  --model --object --profile --remote --robot --seconds --start --wait
calibrate: --camera --connect --driver --json --lens-only --out --policy --profile
bench: --device --envs --json --robot --seconds --sim --task
identify: --each-joint --json --out --robot --topics
repeat: --data --json --out --seed --task
compare: --csv --json --labels --lower-is-better --metric --out --points --target
