# What `walk` has on a robot with no recipe of its own. `--config` puts it in place of the Go2's.
steps: 3000000
envs: 1024
ppo: {optimizer: adam, rollout_steps: 12, epochs: 2, minibatches: 6, learning_rate: 0.004}
