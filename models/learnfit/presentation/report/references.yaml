# Each key is a citation as the text writes it. A definition may list all authors where the key has "et al.".
Ahn et al., 2008: >-
  Ahn, W.-Y., Busemeyer, J. R., Wagenmakers, E.-J., & Stout, J. C. (2008). Comparison of decision learning models
  using the generalization criterion method. Cognitive Science, 32(8), 1376–1402.
Ahn et al., 2014: >-
  Ahn, W.-Y., Vasilev, G., Lee, S.-H., Busemeyer, J. R., Kruschke, J. K., Bechara, A., & Vassileva, J. (2014).
  Decision-making in stimulant and opiate addicts in protracted abstinence: evidence from computational modeling
  with pure users. Frontiers in Psychology, 5, 849.
Aylward et al., 2019: >-
  Aylward, J., Valton, V., Ahn, W.-Y., Bond, R. L., Dayan, P., Roiser, J. P., & Robinson, O. J. (2019). Altered
  learning under uncertainty in unmedicated mood and anxiety disorders. Nature Human Behaviour, 3(10), 1116–1123.
Brunton et al., 2016: >-
  Brunton, S. L., Proctor, J. L., & Kutz, J. N. (2016). Discovering governing equations from data by sparse
  identification of nonlinear dynamical systems. PNAS, 113(15), 3932–3937.
Camerer & Ho, 1999: >-
  Camerer, C., & Ho, T.-H. (1999). Experience-weighted attraction learning in normal form games. Econometrica,
  67(4), 827–874.
Cavanagh et al., 2013: >-
  Cavanagh, J. F., Eisenberg, I., Guitart-Masip, M., Huys, Q., & Frank, M. J. (2013). Frontal theta overrides
  Pavlovian learning biases. Journal of Neuroscience, 33(19), 8541–8548.
Chambon et al., 2020: >-
  Chambon, V., Théro, H., Vidal, M., Vandendriessche, H., Haggard, P., & Palminteri, S. (2020). Information about
  action outcomes differentially affects learning from self-determined versus imposed choices. Nature Human
  Behaviour, 4, 1067–1079.
Collins, 2026: >-
  Collins, A. G. E. (2026). A habit and working memory model as an alternative account of human reward-based
  learning. Nature Human Behaviour, 10(2), 357–369.
Collins & Frank, 2012: >-
  Collins, A. G. E., & Frank, M. J. (2012). How much of reinforcement learning is working memory, not
  reinforcement learning? A behavioral, computational, and neurogenetic analysis. European Journal of
  Neuroscience, 35(7), 1024–1035.
Daw et al., 2006: >-
  Daw, N. D., O'Doherty, J. P., Dayan, P., Seymour, B., & Dolan, R. J. (2006). Cortical substrates for exploratory
  decisions in humans. Nature, 441, 876–879.
Daw et al., 2011: >-
  Daw, N. D., Gershman, S. J., Seymour, B., Dayan, P., & Dolan, R. J. (2011). Model-based influences on humans'
  choices and striatal prediction errors. Neuron, 69(6), 1204–1215.
Decker et al., 2016: >-
  Decker, J. H., Otto, A. R., Daw, N. D., & Hartley, C. A. (2016). From creatures of habit to goal-directed
  learners: tracking the developmental emergence of model-based reinforcement learning. Psychological Science, 27,
  848–858.
den Ouden et al., 2013: >-
  den Ouden, H. E. M., Daw, N. D., Fernandez, G., Elshout, J. A., Rijpkema, M., Hoogman, M., Franke, B., & Cools,
  R. (2013). Dissociable effects of dopamine and serotonin on reversal learning. Neuron, 80(4), 1090–1100.
Fasel et al., 2022: >-
  Fasel, U., Kutz, J. N., Brunton, B. W., & Brunton, S. L. (2022). Ensemble-SINDy: robust sparse model discovery in
  the low-data, high-noise limit, with active learning and control. Proceedings of the Royal Society A, 478(2260),
  20210904.
Frank et al., 2007: >-
  Frank, M. J., Moustafa, A. A., Haughey, H. M., Curran, T., & Hutchison, K. E. (2007). Genetic triple
  dissociation reveals multiple roles for dopamine in reinforcement learning. PNAS, 104(41), 16311–16316.
Gläscher et al., 2009: >-
  Gläscher, J., Hampton, A. N., & O'Doherty, J. P. (2009). Determining a role for ventromedial prefrontal cortex
  in encoding action-based value signals during reward-related decision making. Cerebral Cortex, 19(2), 483–495.
Guitart-Masip et al., 2012: >-
  Guitart-Masip, M., Huys, Q. J. M., Fuentemilla, L., Dayan, P., Duzel, E., & Dolan, R. J. (2012). Go and no-go
  learning in reward and punishment: interactions between affect and effect. NeuroImage, 62(1), 154–166.
Haines et al., 2018: >-
  Haines, N., Vassileva, J., & Ahn, W.-Y. (2018). The Outcome-Representation Learning model: a novel reinforcement
  learning model of the Iowa Gambling Task. Cognitive Science, 42(8), 2534–2561.
Huys et al., 2011: >-
  Huys, Q. J. M., Cools, R., Gölzer, M., Friedel, E., Heinz, A., Dolan, R. J., & Dayan, P. (2011). Disentangling
  the roles of approach, activation and valence in instrumental and Pavlovian responding. PLoS Computational
  Biology, 7(4), e1002028.
Katahira, 2018: >-
  Katahira, K. (2018). The statistical structures of reinforcement learning with asymmetric value updates. Journal
  of Mathematical Psychology, 87, 31–45.
Kool et al., 2017: >-
  Kool, W., Gershman, S. J., & Cushman, F. A. (2017). Cost-benefit arbitration between multiple
  reinforcement-learning systems. Psychological Science, 28, 1321–1333.
LaFollette et al., 2025: >-
  LaFollette, K. J., Yuval, J., Schurr, R., Melnikoff, D., & Goldenberg, A. (2025). Data-driven equation discovery
  reveals nonlinear reinforcement learning in humans. PNAS, 122(31). doi:10.1073/pnas.2413441122
Lefebvre et al., 2017: >-
  Lefebvre, G., Lebreton, M., Meyniel, F., Bourgeois-Gironde, S., & Palminteri, S. (2017). Behavioural and neural
  characterization of optimistic reinforcement learning. Nature Human Behaviour, 1(4), 0067.
Molinaro & Collins, 2025: >-
  Molinaro, G., & Collins, A. G. E. (2025). Reward function compression facilitates goal-dependent reinforcement
  learning. arXiv:2509.06810.
Niv et al., 2015: >-
  Niv, Y., Daniel, R., Geana, A., Gershman, S. J., Leong, Y. C., Radulescu, A., & Wilson, R. C. (2015).
  Reinforcement learning in multidimensional environments relies on attention mechanisms. Journal of Neuroscience,
  35(21), 8145–8157.
Palminteri, Lefebvre, Kilford & Blakemore, 2017: >-
  Palminteri, S., Lefebvre, G., Kilford, E. J., & Blakemore, S.-J. (2017). Confirmation bias in human
  reinforcement learning: evidence from counterfactual feedback processing. PLoS Computational Biology, 13,
  e1005684.
Palminteri, Wyart & Koechlin, 2017: >-
  Palminteri, S., Wyart, V., & Koechlin, E. (2017). The importance of falsification in computational cognitive
  modeling. Trends in Cognitive Sciences, 21(6), 425–433.
Piray & Daw, 2020: >-
  Piray, P., & Daw, N. D. (2020). A simple model for learning in volatile environments. PLoS Computational
  Biology, 16, e1007963.
Rescorla & Wagner, 1972: >-
  Rescorla, R. A., & Wagner, A. R. (1972). A theory of Pavlovian conditioning: variations in the effectiveness of
  reinforcement and nonreinforcement. In A. H. Black & W. F. Prokasy (Eds.), Classical conditioning II: current
  research and theory (pp. 64–99). Appleton-Century-Crofts.
Rigoux et al., 2014: >-
  Rigoux, L., Stephan, K. E., Friston, K. J., & Daunizeau, J. (2014). Bayesian model selection for group studies:
  revisited. NeuroImage, 84, 971–985.
Seymour et al., 2012: >-
  Seymour, B., Daw, N. D., Roiser, J. P., Dayan, P., & Dolan, R. (2012). Serotonin selectively modulates reward
  value in human decision-making. Journal of Neuroscience, 32(17), 5833–5842.
Stephan et al., 2009: >-
  Stephan, K. E., Penny, W. D., Daunizeau, J., Moran, R. J., & Friston, K. J. (2009). Bayesian model selection for
  group studies. NeuroImage, 46(4), 1004–1017.
Sutton & Barto, 2018: >-
  Sutton, R. S., & Barto, A. G. (2018). Reinforcement learning: an introduction. MIT Press.
Vehtari et al., 2017: >-
  Vehtari, A., Gelman, A., & Gabry, J. (2017). Practical Bayesian model evaluation using leave-one-out
  cross-validation and WAIC. Statistics and Computing, 27(5), 1413–1432.
Vehtari et al., 2021: >-
  Vehtari, A., Gelman, A., Simpson, D., Carpenter, B., & Bürkner, P.-C. (2021). Rank-normalization, folding, and
  localization: an improved R-hat for assessing convergence of MCMC. Bayesian Analysis, 16(2), 667–718.
Wilson & Collins, 2019: >-
  Wilson, R. C., & Collins, A. G. E. (2019). Ten simple rules for the computational modeling of behavioral data.
  eLife, 8, e49547.
Worthy et al., 2013: >-
  Worthy, D. A., Pang, B., & Byrne, K. A. (2013). Decomposing the roles of perseveration and expected value
  representation in models of the Iowa gambling task. Frontiers in Psychology, 4, 640.
Wunderlich et al., 2012: >-
  Wunderlich, K., Smittenaar, P., & Dolan, R. J. (2012). Dopamine enhances model-based over model-free choice
  behavior. Neuron, 75(3), 418–424.
