robotrl.assess.simulator: Simulator
robotrl.commands.eval: EvalSettings evaluate
robotrl.commands.finetune: FinetuneSettings finetune
robotrl.commands.train: TrainSettings train
robotrl.drivers: open_driver
robotrl.drivers.controller: open_controller
robotrl.engines: make_engine
robotrl.learn.datasets.reader: open_dataset
robotrl.learn.datasets.writer: DatasetWriter
robotrl.networks.observe: Reading Term
robotrl.robots.description: Robot load_robot
robotrl.robots.ground: HeightField
robotrl.robots.reading: read_model
robotrl.robots.scene: full_scene training_scene
robotrl.robots.symmetry: Mirror SCALAR TWIST
robotrl.runtime.driver: Driver JointCommand Reading Setup
robotrl.runtime.flight_driver: FlightDriver
robotrl.runtime.loop: ControlLoop ManualClock
robotrl.runtime.policy: Policy
robotrl.runtime.profile: load_profile
robotrl.runtime.recorder: Recorder
robotrl.settings: Positive from_mapping
robotrl.tasks.arm.pick: Pick
robotrl.tasks.arm.push: Push
robotrl.tasks.arm.reach: Reach
robotrl.tasks.arm.task: ArmTask
robotrl.tasks.flight.hover: Hover
robotrl.tasks.flight.track: Track
robotrl.tasks.scaling: LENGTH
robotrl.tasks.skill: Beat Posture Skill beat risen
robotrl.tasks.terrain.rough: Rough
robotrl.tasks.vector_env: TaskEnv TaskVectorEnv
robotrl.tasks.walk: Walk
robotrl.tasks.world: World
