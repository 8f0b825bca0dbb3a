name: two_step_stakes
extends: two_step
about: The two-step task with low and high stakes, and first options that swap sides of the screen.
columns:
  stake: {aliases: [stakes], about: "1 for low stakes, 5 for high"}
  left_option: {kind: option, levels: 2, about: the first option that is shown on the left}
screening: {left_option: left_option}
