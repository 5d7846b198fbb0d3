"""Where the public data sets are published, pinned to a commit and a checksum."""

from typing import NamedTuple


class Source(NamedTuple):
    """A data set's place in a local folder, its address below `HOST`, and its SHA-256."""

    file: str
    address: str
    sha256: str


HOST = "https://raw.githubusercontent.com"

_COLLECTION = "ChuanbinZhang/Multi-view-datasets/03ead31e6538322e4e0701c3c28a01595c1a015d"
_DCFCM = "JiangnanMVFCM/PE-MV-DCFCM/742574475a6204fe7c13505c8e0f1e8a9d155413"
_DIRECTED = "wxhfy/Multi-view/6ff07637dd5787c80b9534a99b37df0359c147b7"
_SDSNE = "kunzhan/SDSNE/8566a0f4fa5dc9aaaafbb63073ceffad5f4848a0"
_O2MAC = "googlebaba/WWW2020-O2MAC/f663628eddd253c23c5c60f5a098c1ad38e92e6d"
_UMCGL = "dushide/UMCGL_TIP_2024/3dd8bbd8fb777e39aa11cae875013803c3edbd71"
_RCAGL = "Tracesource/RCAGL/f7947ce721c4252950ea747955888a1297aa1c3f"
_OMIX = "ZihanFang11/MultiviewOMix_ACMMM2025/b2796f0694b258dfcb3afbbd69698153756ad11c"
_AMOGCN = "chenzl23/AMOGCN/ab9e96e69062ff4b8b019243e94442b419d7ffea"

SOURCES = {
    "100Leaves": Source(
        "papers/100Leaves.mat",
        f"{_COLLECTION}/100Leaves.mat",
        "4af6d9f6588a720df763580d273dc08014476ac5f64570b0bada8b63b9952f45",
    ),
    "3Sources": Source(
        "papers/3Sources.mat",
        f"{_COLLECTION}/3Sources.mat",
        "8a94f0e554c5782bc87561314f1bad8ca206910125734f4dbe2492956528c9ae",
    ),
    "BBC": Source(
        "papers/BBC4view.mat",
        f"{_COLLECTION}/BBC4view.mat",
        "b319f3887f068064c8608753fcc9e49b8d437b025266f52f47b1b39c44f01500",
    ),
    "Cora-directed": Source(
        "layouts/Cora_sparse_square_transposed.mat",
        f"{_DIRECTED}/data/Cora.mat",
        "a10731ffa1d22a27627eb3f573d5a6d3035b049869949ab0cb38e11947069d9d",
    ),
    "Cora-4view": Source(
        "papers/Cora.mat",
        f"{_COLLECTION}/Cora.mat",
        "6c7ad492ef75f94035eec3bb374cd12c1f56e26db6b7ebcbf873e5863686336f",
    ),
    "Cora": Source(
        "papers/Cora_2view.mat",
        f"{_DCFCM}/data/Cora.mat",
        "a366b56042d79361e09063624248c70a21f7e522ffc62df25f5c0d577fb71c29",
    ),
    "Reuters": Source(
        "papers/Reuters-1200.mat",
        f"{_COLLECTION}/Reuters-1200.mat",
        "cf549b72a66d7418a639a940899993c052bab9ec868fd493451cf85cd0d81d14",
    ),
    "Wikipedia": Source(
        "papers/Wikipedia-test.mat",
        f"{_COLLECTION}/Wikipedia-test.mat",
        "c31d313a4e0e2ad699446782ac492119bc57e8b23ce620e4326cafb560870552",
    ),
    "Wiki_fea": Source(
        "papers/Wikipedia.mat",
        f"{_COLLECTION}/Wikipedia.mat",
        "6eed8527704611dff921243d86dbec5621312b8c6636086ae3677508b5d3cb03",
    ),
    "BBCSport": Source(
        "papers/bbcsport_2view.mat",
        f"{_SDSNE}/data/bbcsport_2view.mat",
        "b0a09b60a3a81ad430ff49b2dfcc2abbd5c8969b33444cc05ee3f82e2f126fc7",
    ),
    "MSRC-v1": Source(
        "papers/msrcv1.mat",
        f"{_SDSNE}/data/msrcv1.mat",
        "7bebe9d747c2538318df12094133cca0b78a03deb602734b4dbca9f99340c80e",
    ),
    "Scene-15": Source(
        "papers/scene-15.mat",
        f"{_SDSNE}/data/scene-15.mat",
        "477a7b7dcb5113890aa62b64d53768d93af5140117e0a378b665143199a09808",
    ),
    "ACM3025": Source(
        "more/ACM3025.mat",
        f"{_O2MAC}/data/ACM3025.mat",
        "b10e486a49892307a56a3d9ad48128a948d2bf2da19db9e6e7f79c6622529fdc",
    ),
    "ALOI_1079": Source(
        "more/ALOI_1079.mat",
        f"{_UMCGL}/_multiview%20datasets/ALOI.mat",
        "e4b73bfe5cc6e5dceaf72a465765087dd9dcc3a8cb713012da40ec94f714bf6b",
    ),
    "CiteSeer": Source(
        "more/CiteSeer.mat",
        f"{_COLLECTION}/CiteSeer.mat",
        "ca42d050f27aa0ae5d23855e93aa8b3bec4fb73ac6487b56c2ea6042d11cd77b",
    ),
    "Dermatology": Source(
        "more/Dermatology.mat",
        f"{_RCAGL}/datasets/Dermatology.mat",
        "9a4e35485b5f0c99eb5175415144ac84baf2db0741d25a3c5290f86b7b0c1b7e",
    ),
    "Handwritten": Source(
        "more/Handwritten.mat",
        f"{_COLLECTION}/Handwritten.mat",
        "6092a69891afa22785bffd5a4348f52d49a764aa5d40751ec2c4dc0f6ed48a44",
    ),
    "Hdigit": Source(
        "more/Hdigit.mat",
        f"{_OMIX}/data/Hdigit.mat",
        "e1dbd0f77d3050039be50cb81afc9af991e491acc80de7056e23fde0f9d34ce6",
    ),
    "Movies": Source(
        "more/Movies.mat",
        f"{_COLLECTION}/Movies.mat",
        "7922e27da06361c0d74b5dd6477e6485d1f73a96cf0164e280e5b38864ffcbad",
    ),
    "Prokaryotic": Source(
        "more/Prokaryotic.mat",
        f"{_COLLECTION}/Prokaryotic.mat",
        "20471598a8c819fb35e94f102cda4300a3b4f2cd185d3cbe0ea06e0349a7ed7c",
    ),
    "ProteinFold": Source(
        "more/ProteinFold.mat",
        f"{_COLLECTION}/ProteinFold.mat",
        "07522212f7fab626684ab07b030b47902a5ae75d1b4215ec947e919dcfe05dcf",
    ),
    "WebKB": Source(
        "more/WebKB.mat",
        f"{_COLLECTION}/WebKB.mat",
        "a1a3e7c50dac79ade224d556e1ff371a190fbb56c174eadfe05bad74bcec52ea",
    ),
    "imdb5k": Source(
        "more/imdb5k.mat",
        f"{_AMOGCN}/data/imdb5k.mat",
        "6f4f4770b2db97baac7be6f78ce352335fb7bf576e4a17afeaf7093aa4613527",
    ),
}
