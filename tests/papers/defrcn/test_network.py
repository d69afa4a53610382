import pytest
import timm
import torch
from safetensors.torch import load_file

from boxgraft.backbones.resnet import ResNet, _standardised
from boxgraft.papers.defrcn.decoupling import DecoupledLayer
from boxgraft.papers.defrcn.design import Design, GeneratorDesign
from boxgraft.papers.defrcn.generator import FeatureGenerator
from boxgraft.papers.defrcn.loss import RcnnLoss
from boxgraft.papers.defrcn.network import FasterRcnn
from boxgraft.papers.defrcn.networks import trained
from boxgraft.training.loop import seeded


@pytest.fixture
def parts(tiny_resnet):
    torch.manual_seed(0)
    resnet = ResNet(tiny_resnet)
    res3 = resnet.res3(torch.randint(256, (96, 128, 3), dtype=torch.uint8))
    return FasterRcnn(resnet, Design(anchors=(32, 48)), 2), res3


@pytest.mark.parametrize("share", [0, 0.001, 0.75, 1])
def test_a_decoupled_layer_is_affine_forwards_and_scales_the_gradient_backwards(share):
    layer, x = DecoupledLayer(3, affine=True), torch.randn(1, 3, 2, 2, requires_grad=True)
    with torch.no_grad():
        layer.weight.copy_(torch.tensor([1.0, 2, 3]).view(3, 1, 1))
        layer.bias.fill_(0.5)
    y = layer(x, share)
    assert torch.equal(y, x * layer.weight + 0.5)
    to_input, to_weight = torch.autograd.grad(y.sum(), [x, layer.weight], materialize_grads=True)
    assert torch.allclose(to_input, share * layer.weight.expand_as(x))
    assert torch.allclose(to_weight.flatten(), x.sum((0, 2, 3)))


def test_the_backbone_gets_each_consumers_gradient_times_its_lambda(parts, float32):
    network, res3 = parts
    truth, labels = torch.tensor([[10.0, 10, 50, 45], [60, 40, 100, 90]]), torch.tensor([0, 1])

    def gradients(rpn, roi):
        loss = RcnnLoss(20, 8, rpn_gradient=rpn, roi_gradient=roi)(
            network, res3.float(), truth, labels, seeded(0)
        )
        weights = [network.res4[0].conv1.weight, network.head.classifier.weight]
        return torch.autograd.grad(loss, weights, materialize_grads=True)

    (from_rpn, _), (from_head, classifier), (mixed, same) = (
        gradients(1, 0),
        gradients(0, 1),
        gradients(0.1, 0.75),
    )
    assert min(from_rpn.norm(), from_head.norm()) > 0
    assert torch.allclose(mixed, 0.1 * from_rpn + 0.75 * from_head, atol=1e-6)
    assert torch.allclose(classifier, same)
    assert not gradients(0, 0)[0].any()


def test_norms_and_early_stages_never_train(parts):
    assert not [name for name in trained(parts[0]) if ".bn" in name or "downsample.1" in name]
    assert not any(module.training for module in parts[0].modules())


@pytest.mark.parametrize("name", ["resnet18", "resnet26d", "resnext50_32x4d"])
def test_standardising_leaves_a_stage_the_same_function(name):
    torch.manual_seed(0)
    with torch.device("meta"):
        stage = timm.create_model(name).layer1
    stage = stage.to_empty(device="cpu").eval().requires_grad_(False)
    for key, value in stage.state_dict().items():
        if value.is_floating_point():
            value.uniform_(0.5, 30) if "var" in key else value.normal_(0, 0.3)
    x = torch.randn(1, 64, 5, 5)
    before = stage(x)
    assert torch.allclose(_standardised(stage)(x), before, atol=1e-4, rtol=1e-4)
    assert stage[0].bn1.running_var.max() <= 1


def test_the_stages_compute_what_timms_network_does(tiny_resnet, float32):
    whole = timm.create_model(f"local-dir:{tiny_resnet}").eval()
    whole.load_state_dict(load_file(tiny_resnet / "model.safetensors"))
    resnet, pixels = ResNet(tiny_resnet), torch.randint(256, (64, 64, 3), dtype=torch.uint8)
    wanted = whole.forward_features((pixels.permute(2, 0, 1)[None] / 255 - 0.5) / 0.25)
    assert torch.allclose(resnet.untouched(resnet.res3(pixels)), wanted, atol=1e-4)


def test_watchers_sit_before_each_norm_after_each_activation_and_around_the_softmax(parts, float32):
    head, rois = parts[0].head, torch.randn(3, 32, 7, 7)
    features, seen = head.watched(rois)
    block = head.res5[0]
    norms, activations = ["0.bn1", "0.bn2", "0.downsample.1"], ["0.act1", "0.act2"]
    assert set(seen) == {
        *(f"norm {name}" for name in norms),
        *(f"activation {name}" for name in activations),
        "logits",
        "probabilities",
    }
    assert torch.allclose(seen["norm 0.bn1"], block.conv1(rois).mean((2, 3)), atol=1e-6)
    assert torch.allclose(
        seen["activation 0.act1"], block.bn1(block.conv1(rois)).relu().mean((2, 3)), atol=1e-6
    )
    assert torch.equal(seen["activation 0.act2"], features)
    assert torch.equal(seen["probabilities"], head.classifier(features).softmax(1))


def test_the_generator_for_cocos_60_classes_is_small():
    generator = FeatureGenerator(GeneratorDesign(), 60, 1024)
    assert 2e6 < 4 * sum(weight.numel() for weight in generator.parameters()) < 4e6
    assert generator(torch.tensor([0, 59]), seeded(0)).shape == (2, 1024, 7, 7)


@pytest.mark.parametrize("shared", [False, True])
def test_a_forged_feature_follows_its_noise_and_its_class(shared):
    generator = FeatureGenerator(
        GeneratorDesign(noise=10, width=4, depth=2, kernel=5, shared_head=shared), 3, 16
    )
    first, again, other = (generator(torch.tensor([label] * 2), seeded(0)) for label in (0, 0, 1))
    assert torch.equal(first, again)
    assert not torch.allclose(first, other)
    assert not torch.allclose(first[0], first[1])
    assert len(generator.weight) == (1 if shared else 3)


@pytest.mark.parametrize(("size", "fitted"), [((500, 375), (1072, 800)), ((4000, 100), (1328, 32))])
def test_an_image_is_fitted_by_its_short_side_unless_the_long_one_would_pass_its_limit(size, fitted):
    assert Design().fitted(size) == fitted
