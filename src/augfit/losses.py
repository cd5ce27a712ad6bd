"""Two losses on unlabeled items. Both take logits, so they fit any training loop."""

from torch import Tensor
from torch.nn import functional as F


def transformation_regularization(clean_logits: Tensor, augmented_logits: Tensor) -> Tensor:
    """Penalize the difference between the logits of items and of their augmented copies (TANDA, appendix D.6).

    Args:
        clean_logits: shape (n, classes).
        augmented_logits: shape (n, classes), for a copy of each item.

    Returns:
        The mean squared difference, a scalar.

    Example:
        >>> loss = loss + 0.1 * af.losses.transformation_regularization(model(images), model(copies))
    """
    return F.mse_loss(augmented_logits.float(), clean_logits.float())


def self_training(clean_logits: Tensor, augmented_logits: Tensor, confidence: float = 0.8) -> Tensor:
    """Train augmented copies on the confident predictions for their items, as FixMatch does (Sohn et al. 2020).

    Args:
        clean_logits: shape (n, classes). No gradient flows into them.
        augmented_logits: shape (n, classes), for a copy of each item.
        confidence: an item whose largest probability is below this adds zero to the loss.

    Returns:
        The mean cross-entropy over all n items, a scalar.

    Example:
        >>> loss = loss + af.losses.self_training(model(images), model(copies))
    """
    probabilities, pseudo_labels = clean_logits.detach().float().softmax(1).max(1)
    item_losses = F.cross_entropy(augmented_logits.float(), pseudo_labels, reduction="none")
    return item_losses.where(probabilities >= confidence, 0).mean()
