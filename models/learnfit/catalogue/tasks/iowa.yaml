name: iowa
about: The Iowa gambling task. Two decks pay more and lose in the long run; two pay less and win.
columns:
  choice: {kind: option, levels: 4, missing: skip, aliases: [deck, action, response, resp, chosen], about: the deck taken}
  gain:
    {unsigned: true, usual_size: [25, 200], missing: allow, aliases: [gains, win, wins],
     about: "what the card paid, in units in which the decks pay about 50 or 100"}
  loss:
    {unsigned: true, usual_size: [20, 2500], missing: allow, aliases: [losses],
     about: "what it cost, in the units of the gain"}
roles:
  stimulus: []
  response: [choice]
  outcome: gain
  loss: loss
  correct_option: [correct_action, correct_key, correct_choice]
  condition: [condition, set_size, stake]
  response_time: [collection_time]
design:
  gains: {shape: [choice], about: what each deck pays on this trial}
  losses: {shape: [choice], about: what each deck costs on this trial}
consequences: |
  gain = gains[choice]
  loss = losses[choice]
