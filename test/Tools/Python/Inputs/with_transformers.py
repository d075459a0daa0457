"""Small models of transformers, against their own eager attention."""

import copy
import logging
import unittest
from unittest import mock

import torch
import transformers
from torch_cases import DEVICE, Case, close

# isort: split
import rocmlir._torch_ops
import rocmlir.transformers

SIZES = dict(
    vocab_size=50,
    hidden_size=32,
    intermediate_size=48,
    num_attention_heads=2,
    num_hidden_layers=2,
    pad_token_id=0,
    bos_token_id=1,
    eos_token_id=2,
    # Large enough for a wrong mask to show.
    initializer_range=0.2,
)
BERT = transformers.BertConfig(**SIZES | {"num_hidden_layers": 1})
MODERN_BERT = transformers.ModernBertConfig(
    **SIZES, local_attention=4, cls_token_id=1, sep_token_id=2, reference_compile=False
)


def make(config, attention, loader=transformers.AutoModel):
    torch.manual_seed(0)
    model = loader.from_config(copy.deepcopy(config), attn_implementation=attention)
    return model.eval().to(DEVICE)


def make_inputs(*lengths):
    mask = (torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]).long().to(DEVICE)
    return {"input_ids": torch.randint_like(mask, 3, 50) * mask, "attention_mask": mask}


def check(model, right, inputs):
    is_real = inputs.get("attention_mask", inputs["input_ids"]) > 0
    close(model(**inputs)[0][is_real], right(**inputs)[0][is_real], 5e-4)


class Attention(Case):
    def setUp(self):
        super().setUp()
        patch = mock.patch.object(rocmlir._torch_ops, "attend", wraps=rocmlir.attention)
        self.attend = patch.start()
        self.addCleanup(patch.stop)

    def test_encoders(self):
        for config in BERT, MODERN_BERT:
            ours, theirs = make(config, "rocmlir"), make(config, "eager")
            self.attend.reset_mock()
            check(ours, theirs, make_inputs(9, 4))
            check(ours, theirs, {"input_ids": make_inputs(9, 9)["input_ids"]})
            self.assertEqual(self.attend.call_count, 2 * config.num_hidden_layers)

    def test_a_decoder_with_groups_a_window_and_a_cache(self):
        config = transformers.MistralConfig(**SIZES, num_key_value_heads=1, sliding_window=6)
        loader = transformers.AutoModelForCausalLM
        models = make(config, "rocmlir", loader), make(config, "eager", loader)
        options = dict(max_new_tokens=4, output_logits=True, return_dict_in_generate=True)
        for lengths in (4, 4), (5, 2):
            inputs = {name: rows.flip(1) for name, rows in make_inputs(*lengths).items()}
            close(*(model.generate(**inputs, **options).logits for model in models), 5e-4)
        self.assertTrue(self.attend.called)

    @unittest.skipIf(transformers.__version__ < "5.27", "T5 may have its own attention")
    def test_a_position_bias(self):
        config = transformers.T5Config(
            vocab_size=50, d_model=32, d_kv=16, d_ff=32, num_layers=1, num_heads=2
        )
        loader = transformers.AutoModelForTextEncoding
        check(make(config, "rocmlir", loader), make(config, "eager", loader), make_inputs(9, 4))
        self.assertTrue(self.attend.called)

    def test_what_would_change_the_result_is_refused(self):
        config = transformers.Gemma2Config(**SIZES, num_key_value_heads=1, head_dim=16)
        with self.assertRaisesRegex(ValueError, "takes no softcap|Gemma2Model cannot take"):
            make(config, "rocmlir")(**make_inputs(4))
        with self.assertRaisesRegex(ValueError, "takes no softcap"):
            rocmlir.transformers.attention_forward(*[None] * 5, softcap=50.0)

    def test_a_model_that_would_misread_its_mask_is_refused(self):
        for config in transformers.BloomConfig(**SIZES), transformers.MPNetConfig(**SIZES):
            with self.assertRaisesRegex(ValueError, 'Model cannot take attn_implementation="roc'):
                make(config, "rocmlir")


class Backend(Case):
    def test_bert_with_open_axes(self):
        compiled = torch.compile(
            make(BERT, "sdpa"), backend="rocmlir", fullgraph=True, dynamic=True
        )
        right = make(BERT, "eager")
        with self.assertNoLogs("rocmlir", logging.INFO):
            check(compiled, right, make_inputs(9, 4))
            with (
                torch.compiler.set_stance("fail_on_recompile"),
                mock.patch("subprocess.Popen", side_effect=AssertionError),
            ):
                check(compiled, right, make_inputs(3, 17, 1))

    def test_modern_bert_with_our_attention(self):
        compiled = torch.compile(make(MODERN_BERT, "rocmlir"), backend="rocmlir", fullgraph=True)
        with self.assertNoLogs("rocmlir", logging.INFO):
            check(compiled, make(MODERN_BERT, "eager"), make_inputs(9, 4))


if __name__ == "__main__":
    unittest.main()
