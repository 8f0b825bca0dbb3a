name: stimulus_response
about: In each block, learn by feedback which of three keys goes with each stimulus.
columns:
  block: {kind: label, optional: true, default: 1, about: each block has new stimuli}
  stimulus: {kind: label, aliases: [stim, stimulus_id, stim_id, cue], about: the stimulus shown}
  choice: {kind: option, levels: 3, missing: skip, aliases: [action, response, resp, chosen, key_pressed, key], about: the key pressed}
  reward: {range: [0, 1], missing: allow, aliases: [outcome, feedback, rew, rewarded], about: what it paid}
reset: [block]
screening: {limits: molinaro_collins}
roles:
  stimulus: [block, stimulus]
  response: [choice]
  outcome: reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [choice], about: what each key pays on this trial}
consequences: |
  reward = payoff[choice]
