"""Download a small Llama-architecture chat model and save it as GGUF for llama.cpp.

`make live` runs this in an environment of its own, so yaoki does not depend on its libraries.

    python benchmarks/live_gguf.py HuggingFaceTB/SmolLM2-1.7B-Instruct weights/ model.gguf
"""

import argparse
import json
from pathlib import Path

import gguf
import ml_dtypes  # noqa: F401  (teaches numpy the bfloat16 that the weights are stored in)
import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open

FILES = ("config.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors")


def write_architecture(writer: gguf.GGUFWriter, config: dict[str, int]) -> None:
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    for key, add in {
        "num_hidden_layers": writer.add_block_count,
        "hidden_size": writer.add_embedding_length,
        "intermediate_size": writer.add_feed_forward_length,
        "num_attention_heads": writer.add_head_count,
        "num_key_value_heads": writer.add_head_count_kv,
        "max_position_embeddings": writer.add_context_length,
        "rope_theta": writer.add_rope_freq_base,
        "rms_norm_eps": writer.add_layer_norm_rms_eps,
    }.items():
        add(config[key])


def write_tokenizer(writer: gguf.GGUFWriter, folder: Path) -> None:
    entries = list(gguf.BpeVocab(folder).all_tokens())
    added = json.loads((folder / "tokenizer.json").read_bytes())["added_tokens"]
    control = {token["id"] for token in added if token["special"]}
    writer.add_tokenizer_model("gpt2")  # llama.cpp's name for byte-level BPE
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list([text for text, _, _ in entries])
    writer.add_token_types(
        [
            gguf.TokenType.CONTROL if number in control else gguf.TokenType.NORMAL
            for number in range(len(entries))
        ]
    )
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def interleave_halves(matrix: np.ndarray, head_size: int) -> np.ndarray:
    """Reorder each head's rows: Transformers rotates row i with i + half, llama.cpp with i + 1."""
    within_head = np.arange(head_size).reshape(2, -1).T.ravel()
    head_starts = np.arange(0, len(matrix), head_size)
    return matrix[np.add.outer(head_starts, within_head).ravel()]


def write_tensors(writer: gguf.GGUFWriter, folder: Path, config: dict[str, int], kind: str) -> None:
    writer.add_file_type(gguf.LlamaFileType[f"MOSTLY_{kind}"])
    dtype = gguf.GGMLQuantizationType[kind]
    names = gguf.TensorNameMap(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with safe_open(folder / "model.safetensors", framework="numpy") as stored:
        for source in stored.offset_keys():
            role, name = names.get_type_and_name(source, try_suffixes=[".weight"])
            tensor = stored.get_tensor(source).astype(np.float32)
            if role in (gguf.MODEL_TENSOR.ATTN_Q, gguf.MODEL_TENSOR.ATTN_K):
                tensor = interleave_halves(tensor, head_size)
            if tensor.ndim == 1:  # llama.cpp needs the norms at full precision
                writer.add_tensor(name, tensor)
            else:
                writer.add_tensor(name, gguf.quantize(tensor, dtype), raw_dtype=dtype)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="its name on Hugging Face")
    parser.add_argument("folder", type=Path, help="where the download is kept")
    parser.add_argument("output", type=Path)
    parser.add_argument("--type", choices=("Q8_0", "BF16"), default="Q8_0", help="of the weights")
    options = parser.parse_args()
    for name in FILES:
        hf_hub_download(options.model, name, local_dir=options.folder)
    config = json.loads((options.folder / "config.json").read_bytes())
    partial = options.output.with_suffix(".partial")  # or make would accept half a file
    writer = gguf.GGUFWriter(partial, "llama")
    write_architecture(writer, config)
    write_tokenizer(writer, options.folder)
    write_tensors(writer, options.folder, config, options.type)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    partial.replace(options.output)


if __name__ == "__main__":
    main()
