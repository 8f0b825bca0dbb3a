name: two_step
about: A first choice leads, commonly or rarely, to one of two states, where a second choice may pay.
columns:
  choice1: {kind: option, levels: 2, missing: skip, aliases: [level1_choice, stage1_choice, first_choice, action1], about: the first choice}
  state2: {kind: option, levels: 2, missing: skip, aliases: [state, stage2_state, second_state], about: the state it led to}
  choice2: {kind: option, levels: 2, missing: skip, aliases: [level2_choice, stage2_choice, second_choice, action2], about: the second choice}
  reward: {range: [0, 1], missing: allow, aliases: [outcome, feedback, rew, rewarded], about: what it paid}
transitions: {choice: choice1, state: state2, common_probability: 0.7}
roles:
  stimulus: []
  response: [choice1, choice2]
  outcome: reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  rare: {about: whether this trial's transition is the rare one}
  payoff: {shape: [state2, choice2], about: what each second choice pays on this trial}
consequences: |
  state2 = other(choice1) if rare else choice1
  reward = payoff[state2, choice2]
