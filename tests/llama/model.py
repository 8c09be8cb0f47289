"""Download a small instruction-tuned model, and write it in the format that llama-server reads."""

import json
import math
from pathlib import Path

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"


def gguf_model(folder) -> Path:
    """Return the model's file in `folder`, which is made unless it is there already."""
    path = Path(folder) / f"{REPOSITORY.partition('/')[2]}.gguf"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        # A run that is cut short must not leave a file that the next would reuse.
        _convert(draft := path.with_suffix(".part"))
        draft.replace(path)
    return path


def _downloaded(name):
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download(REPOSITORY, name))


def _downloaded_json(name):
    return json.loads(_downloaded(name).read_bytes())


def _convert(path):
    import gguf

    config, writer = _downloaded_json("config.json"), gguf.GGUFWriter(path, "llama")
    try:
        _add_shape(writer, config)
        _add_tokenizer(writer, config)
        _add_weights(writer, config)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_tensors_to_file()
    finally:
        writer.close()


def _head_size(config):
    return config["hidden_size"] // config["num_attention_heads"]


def _add_shape(writer, config):
    writer.add_name(REPOSITORY)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(_head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(writer, config):
    from gguf import TokenType

    tokenizer = _downloaded_json("tokenizer.json")
    numbers = tokenizer["model"]["vocab"]
    tokens = sorted(numbers, key=numbers.get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([TokenType.CONTROL if token in special else TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    # The template writes the first token itself.
    writer.add_add_bos_token(False)
    writer.add_chat_template(_downloaded_json("tokenizer_config.json")["chat_template"])


def _add_weights(writer, config):
    import gguf

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weights in _tensors(_downloaded("model.safetensors")):
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            weights = weights[_rotary_order(len(weights), _head_size(config))]
        # They stay float32, since conda-forge's build for CPUs generates more slowly from float16.
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weights)


def _rotary_order(rows, head_size):
    """The checkpoint rotates a row with the one half a head further on, and the server with its neighbour."""
    half = head_size // 2
    return [
        head + pair + side for head in range(0, rows, head_size) for pair in range(half) for side in (0, half)
    ]


def _tensors(path):
    """Read a safetensors file: the length of a JSON index, the index, and then the values."""
    import numpy as np

    with path.open("rb") as stream:
        index = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    index.pop("__metadata__", None)
    for name, entry in index.items():
        if entry["dtype"] != "BF16":
            raise ValueError(f"{name} is {entry['dtype']}, and only BF16 can be read.")
        bits = np.fromfile(path, "<u2", math.prod(entry["shape"]), offset=start + entry["data_offsets"][0])
        # numpy has no bfloat16, which is the upper half of a float32.
        yield name, (bits.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
