# Agents in place of the participants of Molinaro & Collins's experiment 1. They follow its winning model.
kind: simulate
model:
  model: rl_habit
  parameters:
    alpha: {modulated_by: {column: collection_time, transform: log, over: condition}}
task: {name: goal, preset: experiment_1}
participants: 54
parameters:
  omega: normal(-3, 1)  # our choice; the other parameters are typical ones
seed: 1
