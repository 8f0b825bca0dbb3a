"""Several chains as stages of a plan. Each batch continues one chain from its checkpoint.

The outputs of stages are only read inside batches, so a process that replays the plan loads no draws.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from learnfit.core.plan import BatchOutput, Stage, Steps, split_into_batches
from learnfit.core.random_streams import create_random_stream
from learnfit.engine.native import to_contiguous
from learnfit.inference.mcmc import chain, cost, tuning
from learnfit.inference.mcmc.target import Target
from learnfit.modelling.bind import ALL_PARTICIPANTS, ParticipantSelection

INITIAL_STEP_SIZE = 0.5
NO_PARTICIPANTS = slice(0, 0)


@dataclass(frozen=True, eq=False)
class ChainSegment:
    """One stage of sampling: the numbers of the iterations that it saved, and each chain's output."""

    saved_iterations: np.ndarray
    outputs: Sequence[BatchOutput]


@dataclass(frozen=True, eq=False)
class Chains:
    """The state of all chains between two stages."""

    target: Target
    chain_count: int
    seed: int
    # The outputs of the stage that computed the tuning, which is in the first of them.
    tuning_outputs: Sequence[BatchOutput]
    # Each chain's latest output.
    checkpoints: Sequence[BatchOutput]
    iteration_count: int = 0
    # The draws are every `thinning`th iteration after the first `discarded_count`.
    discarded_count: int = 0
    thinning: int = 1
    segments: tuple[ChainSegment, ...] = ()

    @property
    def length(self) -> int:
        """The number of iterations of each chain that have not been discarded, before thinning."""
        return self.iteration_count - self.discarded_count

    def discard_draws(self) -> Chains:
        """Return the chains in their current state, without their draws so far."""
        return replace(self, discarded_count=self.iteration_count, segments=())

    def load_draws(self, selection: ParticipantSelection = ALL_PARTICIPANTS) -> tuple[np.ndarray, np.ndarray]:
        """Return the hyperparameters [chains, draws, size] and z [chains, draws, participants, free].

        `selection` indexes `target.participant_indices`.
        """
        hyperparameter_segments, z_segments = [], []
        for segment in self.segments:
            is_draw = self._is_draw(segment.saved_iterations)
            if not is_draw.any():
                continue
            hyperparameters, z = [], []
            for output in segment.outputs:
                hyperparameters.append(output["hyperparameter_draws"][is_draw])
                z.append(output["z_draws"][:, selection][is_draw])
            hyperparameter_segments.append(hyperparameters)
            z_segments.append(z)
        return np.concatenate(hyperparameter_segments, axis=1), np.concatenate(z_segments, axis=1)

    def load_hyperparameter_draws(self) -> np.ndarray:
        """Return the hyperparameters [chains, draws, size]."""
        return self.load_draws(NO_PARTICIPANTS)[0]

    def _is_draw(self, iteration_numbers: np.ndarray) -> np.ndarray:
        return np.asarray((iteration_numbers - self.discarded_count) % self.thinning == 0)

    def run_iterations(self, iteration_count: int, is_warmup: bool) -> Steps[Chains]:
        """Return the chains after `iteration_count` further iterations, with a stage for each checkpoint."""
        chains = self
        stage_name = "warm up" if is_warmup else "sample"
        iteration_seconds = cost.estimate_iteration_seconds(self.target.design.bound_model)
        for batch in split_into_batches(iteration_count, iteration_seconds):
            iteration_numbers = self.iteration_count + 1 + np.array(batch)
            save_mask = self._is_draw(iteration_numbers)
            run_batch = partial(chains._advance_chain, save_mask, is_warmup)
            outputs = yield Stage(stage_name, self.chain_count, run_batch, batch.stop / iteration_count)
            chains = replace(
                chains,
                checkpoints=outputs,
                iteration_count=int(iteration_numbers[-1]),
                segments=(*chains.segments, ChainSegment(iteration_numbers[save_mask], outputs)),
            )
        return chains

    def _advance_chain(self, save_mask: np.ndarray, is_warmup: bool, chain_index: int) -> BatchOutput:
        target, checkpoint = self.target, self.checkpoints[chain_index]
        # The sampler updates these in place, and a batch may run twice.
        hyperparameters, z = checkpoint["hyperparameters"].copy(), checkpoint["z"].copy()
        hyperparameter_draws = np.empty((save_mask.sum(), len(hyperparameters)))
        z_draws = np.empty((save_mask.sum(), *z.shape))
        step_size = chain.advance_chain(
            create_random_stream(self.seed, "chain", chain_index, self.iteration_count),
            target.build_model_data(target.participant_indices),
            target.prior,
            self._load_tuning(),
            cost.compute_proposal_count(target.design.bound_model),
            hyperparameters,
            z,
            float(checkpoint["step_size"]),
            is_warmup,
            save_mask,
            hyperparameter_draws,
            z_draws,
        )
        return {
            "hyperparameters": hyperparameters,
            "z": z,
            "step_size": np.array(step_size),
            "hyperparameter_draws": hyperparameter_draws,
            "z_draws": z_draws,
        }

    def _load_tuning(self) -> chain.Tuning:
        output = self.tuning_outputs[0]
        return chain.Tuning(*(to_contiguous(output[name]) for name in chain.Tuning._fields))

    def tune_proposals(self) -> Steps[Chains]:
        """Return the chains with proposals fitted to their draws."""

        def run_batch(_: int) -> BatchOutput:
            hyperparameter_draws = np.concatenate(self.load_hyperparameter_draws())
            # The sites need only a few draws of z, and all of them may take much memory.
            thinning = tuning.compute_site_thinning(len(hyperparameter_draws), self.target) * self.thinning
            z_draws = np.concatenate(replace(self, thinning=thinning).load_draws()[1])
            return tuning.fit_tuning(
                self.target, hyperparameter_draws, z_draws, self._load_tuning()
            )._asdict()

        return replace(self, tuning_outputs=(yield Stage("tune", 1, run_batch)))


def start_chains(target: Target, modes: np.ndarray, chain_count: int, seed: int) -> Steps[Chains]:
    """Initialise the chains from the participants' separate estimates `modes` [participants, parameters]."""

    def run_batch(chain_index: int) -> BatchOutput:
        rng = create_random_stream(seed, "first guess")
        initial_tuning, hyperparameters, z = tuning.initialise_sampler(target, modes, chain_count, rng)
        return initial_tuning._asdict() | {
            "hyperparameters": hyperparameters[chain_index],
            "z": z,
            "step_size": np.array(INITIAL_STEP_SIZE),
        }

    outputs = yield Stage("start chains", chain_count, run_batch)
    return Chains(target, chain_count, seed, tuning_outputs=outputs, checkpoints=outputs)
