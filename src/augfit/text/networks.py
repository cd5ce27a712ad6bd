"""The built-in text networks: TANDA's LSTM discriminator and BiLSTM with attention, and a convolutional probe."""

import torch
from torch import Tensor, nn

from augfit.text.encoding import BUCKET_COUNT, ENTITY_FEATURES, HASH_FEATURE, VECTOR_FEATURES
from augfit.utils.errors import AugfitError

_EMBEDDING_SIZE = 24
_EMBEDDING_INIT_STD = 0.01  # A word that is absent from the training texts then has almost no effect.
_EMBEDDING_SCALE = 10  # Makes the embeddings learn as fast as the layers above them.
_ENTITY_SCALE = 2
_HIDDEN_SIZE = 48
_DROPOUT = 0.3
_MASKED_SCORE = -1e4  # Finite, so that a text without tokens gives no NaN.


def create_network(name: str, shape: tuple[int, ...], output_count: int) -> nn.Module:
    input_size = _EMBEDDING_SIZE + shape[1] - 1  # The embedding replaces the hash.
    match name:
        case "discriminator":
            return TextClassifier(AttentionLstm(input_size, is_bidirectional=False), output_count, dropout=0)
        case "probe":
            return TextClassifier(MaxPooledConvolution(input_size), output_count, _DROPOUT)
        case "small":
            return TextClassifier(AttentionLstm(input_size, is_bidirectional=True), output_count, _DROPOUT)
    raise AugfitError(f'Unknown text model {name!r}. Use "small" or a pretrained encoder, or pass a factory.')


class MaxPooledConvolution(nn.Module):
    def __init__(self, input_size: int) -> None:
        super().__init__()
        self.output_size = 2 * _HIDDEN_SIZE
        self.convolution = nn.Conv1d(input_size, self.output_size, 3, padding=1)

    def forward(self, inputs: Tensor, is_padding: Tensor) -> Tensor:
        activations: Tensor = self.convolution(inputs.transpose(1, 2)).relu()
        return activations.masked_fill(is_padding[:, None], 0).amax(2)


class AttentionLstm(nn.Module):
    def __init__(self, input_size: int, is_bidirectional: bool) -> None:
        super().__init__()
        self.output_size = 2 * _HIDDEN_SIZE if is_bidirectional else _HIDDEN_SIZE
        self.lstm = nn.LSTM(input_size, _HIDDEN_SIZE, batch_first=True, bidirectional=is_bidirectional)
        self.query = nn.Parameter(torch.zeros(self.output_size))

    def forward(self, inputs: Tensor, is_padding: Tensor) -> Tensor:
        with torch.autocast(inputs.device.type, enabled=False):
            states: Tensor = self.lstm(inputs)[0]
        weights = (states.tanh() @ self.query).masked_fill(is_padding, _MASKED_SCORE).softmax(1)
        return (states * weights[:, :, None]).sum(1)


class TextClassifier(nn.Module):
    def __init__(self, body: MaxPooledConvolution | AttentionLstm, output_count: int, dropout: float) -> None:
        super().__init__()
        self.embedding = nn.Embedding(BUCKET_COUNT + 1, _EMBEDDING_SIZE, padding_idx=0)
        nn.init.normal_(self.embedding.weight, std=_EMBEDDING_INIT_STD)
        self.dropout = nn.Dropout(dropout)
        self.body = body
        self.head = nn.Linear(body.output_size, output_count)

    def forward(self, tokens: Tensor) -> Tensor:
        buckets = (tokens[:, :, HASH_FEATURE] * BUCKET_COUNT).round().long()
        vectors = torch.cat([_EMBEDDING_SCALE * self.embedding(buckets), tokens[:, :, VECTOR_FEATURES]], 2)
        # Dropout does not apply to the entity features.
        inputs = torch.cat([self.dropout(vectors), _ENTITY_SCALE * tokens[:, :, ENTITY_FEATURES]], 2)
        outputs: Tensor = self.head(self.dropout(self.body(inputs, buckets == 0)))
        return outputs
