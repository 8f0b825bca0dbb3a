name: two_step_deterministic
about: From either of two start states, each of two options leads for certain to a planet that pays points.
columns:
  stake: {aliases: [stakes], about: "1 for low stakes, 5 for high"}
  state1: {kind: option, levels: 2, about: the start state}
  left_option: {kind: option, levels: 2, about: the option that is shown on the left}
  choice1: {kind: option, levels: 2, missing: skip, aliases: [choice, action], about: the option taken}
  state2: {kind: option, levels: 2, missing: skip, aliases: [planet], about: the planet it led to}
  points: {range: [0, 9], missing: allow, aliases: [reward, outcome], about: what the planet paid}
transitions: {choice: choice1, state: state2}
screening: {left_option: left_option}
roles:
  stimulus: []
  response: [choice1]
  outcome: points
  start_state: state1
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [state2], about: what each planet pays on this trial}
consequences: |
  state2 = choice1
  points = payoff[state2]
