# The model family of Molinaro & Collins (figures S6, S7 and S9), and simulations from the best fits (figure 3).
kind: fit
data: {path: goals/experiment2_agents/trials.csv}
models:
  - model: rl_habit
    family:
      by: condition
      modulated_by: {column: collection_time, transform: log, over: condition}
method: ml
evidence: false
check_models: [rl_habit, rl_habit alpha modulated]
replicates: 20
seed: 1
