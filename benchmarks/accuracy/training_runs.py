"""What the suites of `af.train` share: cached policies and test errors."""

import augfit as af


def load_or_learn_policy(context, name, split, **keywords):
    """Return the policy that `af.learn` finds on the labeled items. Cells with the same `name` share one search."""
    path = context.cache_directory / f"{name}.json"
    if not path.exists():
        af.learn(split.X, split.y, groups=split.groups, device=context.device, **keywords).save(path)
    return af.load(path)


def measure_errors(model, split):
    """Return the test error in percent, with one view and with eight."""
    scores = {
        name: model.score(split.X_test, split.y_test, views=count)
        for name, count in (("error", 1), ("error_8_views", 8))
    }
    return {name: round(100 * (1 - score), 2) for name, score in scores.items()}
