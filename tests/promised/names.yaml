Outcome: figures text status=
InputError: ''
list_all: settings=
ListSettings: ''
import_robot: settings
ImportSettings: '*file *kind *out name= feet= wheels= passive= tool= gripper= workspace= rotors= max_thrust= pose=
  kp= kd= action_scale= max_torque= max_speed= armature= damping= friction= overwrite= package_path= xacro_args=
  length_scale= meshes= picture='
train: settings kept=
TrainSettings: '*task *robot seed= steps= envs= sim= device= max_contacts= cuda_graphs= overlap= snapshots= snapshot_share=
  ppo= randomize= out= config= resume= checkpoint_seconds= full_report= init= terrain='
record: settings
RecordSettings: '*robot *task episodes= out= policy= keep_failures= noise= cameras= picture_size= seed= sim= device=
  max_contacts='
RecordingSettings: robot= task= profile= connect= leader= policy= out= resume= episodes= seconds= fps= goal= object=
  remote= driver=
imitate: settings
ImitateSettings: '*data seed= steps= batch= learning_rate= weight_decay= ema= device= network= validation_share=
  input_noise= augment= out= config= resume= checkpoint_seconds= full_report= robot= task= units= cameras= pictures='
finetune: settings
FinetuneSettings: '*task *run seed= steps= envs= sim= device= max_contacts= cuda_graphs= overlap= snapshots= snapshot_share=
  ppo= randomize= method= noise= sde_level= final_noise_share= grpo= out= config= resume= checkpoint_seconds= full_report=
  task_file='
improve: settings
ImproveSettings: '*run *data seed= steps= batch= learning_rate= weight_decay= ema= device= critic_steps= held_out_share=
  takeover_penalty= temperature= demonstration_share= detour= out= config= resume= checkpoint_seconds= full_report=
  task_file= units='
distill: settings
DistillSettings: '*run seed= steps= batch= learning_rate= weight_decay= ema= device= denoise_steps= envs= out= config=
  resume= checkpoint_seconds= full_report= data= task= units='
StudentSettings: '*task *run seed= steps= envs= sim= device= max_contacts= cuda_graphs= overlap= snapshots= snapshot_share=
  ppo= randomize= imitation_share= imitation_weight= out= config= resume= checkpoint_seconds= full_report= task_file='
CameraSettings: '*task *randomize *policy camera= colour= depth= size= network= steps= envs= batch= reuse= learning_rate=
  teacher_share= action_noise= seed= sim= device= max_contacts= out= config= resume= checkpoint_seconds= full_report=
  robot= task_file='
adopt: settings
AdoptSettings: file out layout= rollout= robot= tolerance=
export_c: settings
ExportSettings: policy c
evaluate: settings policy=
EvalSettings: policy sim= device= model= episodes= seed= conditions= robot= task= max_contacts= terrain= blind=
play: settings
PlaySettings: policy video= command= seconds= host= port= sim= model= seed= robot= task= goal= terrain= device=
  max_contacts=
check: settings
CheckSettings: policy profile= robot= model= html= quick= task= driver= sim=
run: settings
RunSettings: policy profile connect= dry_run= remote= hold_to_run= log= start= wait= command= seconds= model= robot=
  goal= object= driver= excite= excite_size= duration=
calibrate: settings ask=
CalibrateSettings: robot profile connect= out= driver= camera= lens_only= policy=
bench: settings
BenchSettings: robot= task= sim= envs= device= seconds=
identify: settings
IdentifySettings: log robot out each_joint= topics=
repeat: settings
RepeatSettings: run out= seed= task= data=
compare: settings
CompareSettings: runs metric= target= lower_is_better= labels= out= csv= points=
from_mapping: kind values source base=
Positive: ''
Policy: policy simulated=
load_profile: profile connect=
ControlLoop: policy driver dry_run= remote= hold_to_run= hooks= senses=
ManualClock: now=
Recorder: folder manifest dry_run= file_bytes= total_bytes=
Driver: setup
Setup: profile robot motors signals= control_hz= clock= watchdog= multirotor= kind= outputs= perceived= pictures=
  views= manifest=
Reading: signals= arrived= missing= motor_temperature= motor_error= battery= second_publisher= second_robot= operator=
  vehicle= motor_error_meaning= frames= lost= laser=
JointCommand: position velocity kp kd
FlightDriver: setup
RateCommand: body_rates thrust throttle
RotorCommand: thrusts
open_driver: setup
open_controller: policy setup log dry_run remote hold_to_run every_camera= senses= log= dry_run= remote= hold_to_run=
Simulator: robot model= conditions= start= cube=
Task: control_hz= substeps= episode_seconds=
Walk: control_hz= substeps= episode_seconds= command_seconds= forward_speed= sideways_speed= yaw_rate= standing_share=
  corner_share= gait_hz= step_height= history= crouch= held= catch_speed= clock_shift= catch_up= weights=
Rough: control_hz= substeps= episode_seconds= command_seconds= forward_speed= sideways_speed= yaw_rate= standing_share=
  corner_share= gait_hz= step_height= history= crouch= held= catch_speed= clock_shift= catch_up= weights= crossing_share=
  uneven_pace= terrain=
Mimic: control_hz= substeps= episode_seconds= command_seconds= hold_seconds= motion= loop= tolerance= reference_start_share=
  failure_focus= weights= frames= frame_count=
Skill: control_hz= substeps= episode_seconds= command_seconds= hold_seconds=
Beat: hz control_hz
Posture: robot changes control_hz
beat: world hz
risen: world
ArmTask: control_hz= substeps= episode_seconds= reward= tolerance= hold_seconds= joint_speed= start_spread= seen_by=
  vision=
Reach: control_hz= substeps= episode_seconds= reward= tolerance= hold_seconds= joint_speed= start_spread= seen_by=
  vision=
Push: control_hz= substeps= episode_seconds= reward= tolerance= hold_seconds= joint_speed= start_spread= seen_by=
  vision=
Pick: control_hz= substeps= episode_seconds= reward= tolerance= hold_seconds= joint_speed= start_spread= seen_by=
  vision=
Hover: control_hz= substeps= episode_seconds= action= reach= approach_rate= max_tilt= curriculum= starts= weights=
Track: control_hz= substeps= episode_seconds= action= reach= approach_rate= max_tilt= curriculum= starts= weights=
  goal=
Swarm: control_hz= substeps= episode_seconds= action= reach= approach_rate= max_tilt= curriculum= starts= weights=
  room= neighbors= obstacles= sight= margin= arrival= replay_share=
Navigate: control_hz= substeps= episode_seconds= beams= scan_range= max_speed= max_turn_rate= goal_radius= margin=
  rooms= fewest_rooms= weights= say_when_lost=
Crowd: control_hz= substeps= episode_seconds= beams= scan_range= max_speed= max_turn_rate= goal_radius= margin=
  rooms= fewest_rooms= weights= people= neighbors= say_when_lost=
World: robot worlds control_hz device
LENGTH: ''
Term: ''
ReadingTerm: name mirror
Mirror: source= sign=
SCALAR: ''
TWIST: ''
TaskVectorEnv: robot task num_envs= sim= device= randomization= max_contacts=
TaskEnv: robot task
Robot: folder
load_robot: robot
read_model: source floating package_paths= xacro_args= length_scale=
training_scene: robot timestep cube= ground=
full_scene: robot model= scenery= cube= ground= control_hz=
HeightField: heights spacing
make_engine: name scene worlds control_hz device= max_contacts=
open_dataset: folder robot= units=
DatasetWriter: folder *robot *task *fps *joints *details file_megabytes= append=
TrainSettings.of: task command= body=
FinetuneSettings.for_run: run task_file=
StudentSettings.for_run: run task_file=
CameraSettings.for_policy: policy robot= task_file=
Policy.step: signals
Policy.reset: batch=
Policy.bind: ''
ControlLoop.tick: lateness=
ControlLoop.run: until= sleep=
ControlLoop.start: ''
ControlLoop.stop: confirms=
ControlLoop.estop: ''
ControlLoop.kill: ''
ControlLoop.reset: ''
ControlLoop.steer: velocity
ControlLoop.set_goal: position frame=
ControlLoop.set_goal_velocity: velocity frame=
ControlLoop.see_object: position frame= lasting=
ControlLoop.see_pose: position quat frame=
ControlLoop.close: error=
ControlLoop.state: ''
ControlLoop.fault: ''
ControlLoop.airborne: ''
ManualClock.advance: seconds
Setup.for_policy: policy profile clock=
Driver.read: ''
Driver.write: command
Driver.take_control: ''
Driver.close: ''
FlightDriver.read: ''
FlightDriver.write: command
FlightDriver.arm: ''
FlightDriver.disarm: ''
FlightDriver.land: ''
FlightDriver.send_pose: position quat
Simulator.follow: now
Simulator.command: command torque=
Simulator.signals: ''
Task.rewards: world
Task.failures: world
Task.observe: robot
Task.privileged: world
Task.demonstrate: world
Skill.at_goal: world
Skill.terms: robot
Skill.command_ranges: ''
ArmTask.shaping: world
ArmTask.distance: world
ArmTask.goal_range: robot
ArmTask.places: robot dice cube_size
DatasetWriter.add: episode success=
DatasetWriter.add_frame: signals takeover=
DatasetWriter.finish: success=
DatasetWriter.discard: ''
