name: go_no_go
about: For each cue, learn whether pressing or holding back wins a reward or avoids a loss.
columns:
  cue: {kind: label, aliases: [stimulus, stim, stimulus_id, stim_id], about: the cue shown}
  go: {kind: flag, missing: skip, aliases: [key_pressed, pressed, response, resp, action, choice], about: 1 if the key was pressed}
  outcome: {one_of: [-1, 0, 1], missing: allow, aliases: [reward, feedback], about: "a loss, nothing or a gain"}
condition: cue
screening: {repetition_can_pay: false}
roles:
  stimulus: [cue]
  response: [go]
  outcome: outcome
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [go], about: what holding back (0) and pressing (1) give on this trial}
consequences: |
  outcome = payoff[go]
