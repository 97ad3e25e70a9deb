"""Tiny robots unlike the built-in ones, each written to a folder and loaded."""

import yaml

from robotrl.robots.description import load_robot

SENSORS = ["joint_pos", "joint_vel", "imu_quat", "imu_gyro"]
QUADRUPED = {"fl": (0.2, 0.15), "fr": (0.2, -0.15), "rl": (-0.2, 0.15), "rr": (-0.2, -0.15)}
BIPED = {"l": (0, 0.08), "r": (0, -0.08)}
WHEEL_RADIUS = 0.05
WHEEL = f'type="cylinder" size="{WHEEL_RADIUS} 0.01" zaxis="0 1 0" mass="0.2"'
WHEEL_MOTOR = {"kd": 0.5, "action_scale": 10, "max_torque": 5, "max_speed": 50}


def written(folder, bodies, extra="", **entries):
    folder.mkdir()
    (folder / "robot.xml").write_text(
        '<mujoco><compiler angle="radian"/><default><joint axis="0 1 0" armature="0.01"/><geom conaffinity="0"/>'
        f"</default><worldbody>{bodies}</worldbody>{extra}</mujoco>"
    )
    entries = {"name": folder.name, "signals": SENSORS} | entries
    (folder / "robot.yaml").write_text(yaml.safe_dump(entries, sort_keys=False))
    return load_robot(folder)


def cart(folder, **entries):
    """Two wheels, 0.2 m apart, whose axles point opposite ways, and a caster that swivels freely."""
    bodies = f"""<body><freejoint/><geom type="box" size="0.1 0.08 0.02" mass="2" pos="-0.04 0 0"/>
        <body pos="-0.12 0 -0.03"><joint name="swivel" axis="0 0 1"/>
            <geom size="0.02" mass="0.1" condim="1" priority="1"/></body>
        <body pos="0 0.1 0"><joint name="left"/><geom {WHEEL}/></body>
        <body pos="0 -0.1 0"><joint name="right" axis="0 -1 0"/><geom {WHEEL}/></body></body>"""
    usual = {"kind": "wheeled", "wheels": ["left", "right"], "passive": ["swiv*"], "joints": {"*": WHEEL_MOTOR}}
    return written(folder, bodies, **usual | entries)


def legged(folder, hips=QUADRUPED, foot="ball", link=0.26, mass=12.0, max_speed=30, **entries):
    """Each leg rolls and pitches at the hip and has a knee. A sole, of two boxes, has two joints more."""
    legs = ""
    for name, (x, y) in hips.items():
        half = 'type="box" size="0.04 0.03 0.01" mass="0.1"'
        end = {
            "ball": '<geom size="0.02" mass="0.2"/>',
            "wheel": f'<joint name="{name}_wheel"/><geom {WHEEL}/>',
            "sole": f'<joint name="{name}_ankle"/><joint name="{name}_ankle_roll" axis="1 0 0"/>'
            f'<geom {half} pos="0.04 0 -0.02"/><geom {half} pos="-0.04 0 -0.02"/>',
        }[foot]
        rod = f'<geom type="capsule" size="0.01" fromto="0 0 0 0 0 {-link}" mass="{mass / 40}" contype="0"/>'
        legs += f"""<body pos="{x} {y} 0">{rod}<joint name="{name}_roll" axis="1 0 0"/><joint name="{name}_hip"/>
            <body pos="0 0 {-link}">{rod}<joint name="{name}_knee" range="-2.5 0"/>
            <body name="{name}_foot" pos="0 0 {-link}">{end}</body></body></body>"""
    motor = {"default_pos": 0, "kp": 80, "kd": 2, "action_scale": 0.3, "max_torque": 40, "max_speed": max_speed}
    joints = {"*": motor, "*_hip": {"default_pos": 0.5}, "*_knee": {"default_pos": -1.0}}
    joints |= {"ball": {}, "wheel": {"*_wheel": WHEEL_MOTOR}, "sole": {"*_ankle": {"default_pos": 0.5}}}[foot]
    usual = {"kind": "legged", "feet": [f"{name}_foot" for name in hips], "joints": joints}
    usual["wheels"] = [f"{name}_wheel" for name in hips if foot == "wheel"]
    trunk = f'<geom type="box" size="0.1 0.1 0.05" mass="{mass}"/>'
    return written(folder, f"<body><freejoint/>{trunk}{legs}</body>", **usual | entries)


def linked_arm(folder, **entries):
    """The wrist mimics the shoulder, and of two sliding fingers the first mimics the second."""
    rod = '<geom type="capsule" size="0.02" fromto="0 0 0 0.4 0 0" mass="0.5" contype="0"/>'
    finger, slide = '<geom size="0.005" mass="0.02" contype="0"/>', 'type="slide" range="0 0.04" armature="0.1"'
    bodies = f"""<body pos="0 0 0.3">{rod}<joint name="pan" axis="0 0 1"/><joint name="shoulder"/>
        <body pos="0.4 0 0">{rod}<joint name="wrist" ref="0.2"/><site name="tool" pos="0.4 0 0"/>
            <body pos="0.4 0 0">{finger}<joint name="mimic" axis="0 0 -1" {slide}/></body>
            <body pos="0.4 0 0">{finger}<joint name="finger" axis="0 0 1" {slide}/></body></body></body>"""
    equalities = """<equality><joint joint1="wrist" joint2="shoulder" polycoef="0.1 -0.5 0 0 0"/>
        <joint joint1="finger" joint2="mimic" polycoef="0 2 0 0 0"/></equality>"""
    motor = {"default_pos": 0.3, "kp": 200, "kd": 10, "action_scale": 1, "max_torque": 30, "max_speed": 3}
    usual = {"kind": "arm", "tool": "tool", "gripper": "finger", "passive": ["wrist", "mimic"]}
    usual |= {"workspace": [[0.5, 0.7], [-0.2, 0.2], [0, 0.3]], "joints": {"*": motor, "finger": {"default_pos": 0.02}}}
    return written(folder, bodies, equalities, **usual | entries)
