# Where data=chren is published, with the SHA-256 of each file of each split.
url: https://raw.githubusercontent.com/ZhangShiyue/ChrEn/fc13eff4ace54f657459b8a4facdd811a44a8d9b/data/parallel/
folder: chren # in the cache and in a mirror
languages: [chr, en] # in the order of the files or columns
splits:
  train:
    train.chr: 42a94da47dbfa2b67be85a5f813a43e2d3b6456d7d2bb94870e278d8e5ce8d70
    train.en: 797b1fb523135c61a2021aae7185ce0ba50752df084bff2e7597db6ce69664c7
  dev:
    dev.chr: 7a3f7da75bfb8f06403fd9f4bf2fc378e2b6183c7c9a7eaadc6972df257728d8
    dev.en: dffafdee460b1c009026a49e2432db3739743f75e8730aa8b452b5b8a3526383
  test:
    test.chr: 2587883d8d8f9e3bbc0eb3286af741ac7773fda40863a82c26ecac7123c2bfd7
    test.en: 74c34ac3da2383e0884de005d1950b0ed0c41f85fc4f0cf06ca6503aa0f3d5f0
