"""TANDA's gradient estimate (section 3 and appendix C)."""

import torch
from torch import Tensor


def compute_advantages(scores: Tensor, discount: float) -> Tensor:
    """From scores (sequences, 1 + length), of the item before and after each step, to each step's advantage.

    A step's reward is the change in score that it makes. Its return is the discounted sum of its own and later
    rewards, and its advantage is that less the batch's mean return at the same step.
    """
    rewards = scores.diff(dim=1)
    step_indices = torch.arange(rewards.shape[1], device=scores.device)
    returns = rewards @ (discount ** (step_indices[:, None] - step_indices).clamp(min=0).to(scores.dtype)).tril()
    return returns - returns.mean(0)


def compute_diversity_scores(distances: Tensor, alpha: float) -> Tensor:
    """Scores whose policy gradient is that of -alpha / (mean final distance), TANDA's diversity objective."""
    mean = distances[:, -1].mean()
    return alpha * distances / mean**2 if mean > 0 else distances


def compute_surrogate_loss(
    log_probabilities: Tensor, steps: Tensor, advantage: Tensor, entropy_weight: float
) -> Tensor:
    """Descending this follows the policy gradient, plus a bonus for each step's entropy."""
    chosen_log_probabilities = log_probabilities.gather(2, steps[:, :, None])[:, :, 0]
    entropy = -(log_probabilities.exp() * log_probabilities).sum(2)
    return -(chosen_log_probabilities * advantage + entropy_weight * entropy).sum(1).mean()
