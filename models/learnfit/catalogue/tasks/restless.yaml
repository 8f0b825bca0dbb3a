name: restless
about: Choices between four arms that pay up to 100 points, around means that wander.
columns:
  choice: {kind: option, levels: 4, missing: skip, aliases: [action, response, resp, chosen, key_pressed, arm], about: the arm taken}
  reward: {range: [0, 100], missing: allow, aliases: [outcome, points, feedback, rew], about: the points that it paid}
roles:
  stimulus: []
  response: [choice]
  outcome: reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [choice], about: what each arm pays on this trial}
consequences: |
  reward = payoff[choice]
