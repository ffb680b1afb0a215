"""Runs in the peers' own environment. Answers each line of standard input with CPU seconds.

python peers.py phonet            each line names a WAV file
python peers.py lime CNN.keras    each line names a .npy file of one window
"""

import contextlib
import os
import sys
import time
from collections.abc import Callable
from typing import Any


def phonet() -> Callable[[str], object]:
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    from phonet import Phonet

    model = Phonet(["all"])
    return lambda path: model.get_phon_wav(path, plot_flag=False)


def lime(model_path: str) -> Callable[[str], object]:
    """At its best: a given grid, a traced model, large batches, and no feature selection."""
    import keras
    import numpy as np
    import tensorflow as tf
    from lime.lime_image import LimeImageExplainer

    model = keras.saving.load_model(model_path)
    signature = [tf.TensorSpec(model.input_shape)]
    traced = tf.function(lambda x: model(x, training=False), input_signature=signature)
    grid = np.repeat(np.arange(143).reshape(13, 11), 4, axis=1)
    explainer = LimeImageExplainer(feature_selection="none", random_state=0)

    def predict(images: Any) -> Any:
        return traced(images[..., :1].astype(np.float32)).numpy()

    return lambda path: explainer.explain_instance(
        np.load(path),
        predict,
        labels=(1,),
        top_labels=None,
        hide_color=0,
        num_samples=1430,
        batch_size=130,
        segmentation_fn=lambda _: grid,
    )


def main() -> None:
    answers = sys.stdout
    with contextlib.redirect_stdout(sys.stderr):  # both peers print progress
        work = phonet() if sys.argv[1] == "phonet" else lime(sys.argv[2])
        for line in sys.stdin:
            began = time.process_time()
            work(line.strip())
            print(time.process_time() - began, file=answers, flush=True)


if __name__ == "__main__":
    main()
