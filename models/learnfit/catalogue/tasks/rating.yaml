name: rating
about: After each outcome, a rating of how likely a reward is.
columns:
  reward: {range: [0, 1], missing: allow, aliases: [outcome, feedback, rew, rewarded], about: the outcome shown}
  rating: {range: [0, 1], missing: allow, follows: reward, aliases: [estimate, prediction], about: the rating that follows it}
screening: {repetition_can_pay: false}
roles:
  stimulus: []
  response: [rating]
  outcome: reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  state_noise: {default: 0, about: added to the value on this trial and carried forward; 0 in fitting}
