name: selection
about: Choices between two of six stimuli, each with its own chance of paying. Trials without feedback test what was learned.
columns:
  type:
    one_of: [12, 13, 14, 15, 16, 21, 23, 24, 25, 26, 31, 32, 34, 35, 36, 41, 42, 43, 45, 46, 51, 52, 53, 54, 56, 61, 62, 63, 64, 65]
    about: "two digits, for the left stimulus and the right"
  choice: {kind: flag, missing: skip, aliases: [chose_left], about: "1 for the left stimulus, 0 for the right"}
  reward: {range: [0, 1], missing: allow, aliases: [outcome, feedback, rew, rewarded], about: what it paid}
condition: type
roles:
  stimulus: [type]
  packed_items: type
  response: [choice]
  outcome: reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [choice], about: what the right stimulus (0) and the left (1) pay on this trial}
consequences: |
  reward = payoff[choice]
