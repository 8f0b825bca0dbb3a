name: bandit
about: Repeated choices between options that pay with some probability. Pairs of options may interleave.
columns:
  pair: {kind: label, optional: true, default: 1, aliases: [pair_id, stimulus_pair, stim_pair], about: which set of options is on offer}
  choice:
    {kind: option, levels: 2, missing: skip, given: forced, aliases: [action, response, resp, chosen, key_pressed],
     about: the option taken}
  reward: {range: [0, 1], missing: allow, aliases: [outcome, feedback, rew, rewarded], about: what it paid}
  forgone_reward:
    {range: [0, 1], missing: allow, optional: true, scale_of: reward,
     aliases: [forgone_outcome, foregone_reward, foregone_outcome, counterfactual_reward, counterfactual_outcome, counterfactual],
     about: "what the other option would have paid, where that was shown"}
  forced: {kind: flag, optional: true, default: 0, aliases: [is_forced, forced_choice, forced_trial], about: whether the choice was imposed}
roles:
  stimulus: [pair]
  response: [choice]
  outcome: reward
  forgone_outcome: forgone_reward
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  payoff: {shape: [choice], about: what each option pays on this trial}
  shows_forgone: {default: 0, about: whether the other option's outcome is shown}
consequences: |
  reward = payoff[choice]
  forgone_reward = payoff[other(choice)] if shows_forgone else nan
