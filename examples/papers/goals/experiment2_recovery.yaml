# Model and parameter recovery from the best fits, five times each: figures S8 and S10 of Molinaro & Collins.
kind: recover
from_fit: {path: goals/experiment2_family/parameters.csv}
data: {path: goals/experiment2_agents/trials.csv}
models:
  - name: rl_habit alpha modulated
    model: rl_habit
    parameters:
      alpha: &modulated {modulated_by: {column: collection_time, transform: log, over: condition}}
  - name: rl_habit alpha by condition
    model: rl_habit
    parameters:
      alpha: {by: condition}
  - name: rl_habit epsilon modulated
    model: rl_habit
    parameters:
      epsilon: *modulated
repeats: 5
fit: {method: ml, evidence: false}
seed: 1
