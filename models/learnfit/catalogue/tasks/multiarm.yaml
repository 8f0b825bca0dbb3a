name: multiarm
about: Choices between four arms, each of which may give a gain, a loss, both or neither.
columns:
  choice: {kind: option, levels: 4, missing: skip, aliases: [action, response, resp, chosen, key_pressed, arm], about: the arm taken}
  gain: {range: [0, 1], unsigned: true, missing: allow, aliases: [gains, win, wins], about: what it paid}
  loss: {range: [0, 1], unsigned: true, missing: allow, scale_of: gain, aliases: [losses], about: what it cost}
roles:
  stimulus: []
  response: [choice]
  outcome: gain
  loss: loss
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  gains: {shape: [choice], about: what each arm pays on this trial}
  losses: {shape: [choice], about: what each arm costs on this trial}
consequences: |
  gain = gains[choice]
  loss = losses[choice]
