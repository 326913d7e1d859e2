optswarm_library(rules
  SOURCES alphabet.cc book.cc forms.cc formula.cc generalise.cc harvest.cc miner.cc riscv.cc rule.cc
          rule_text.cc thumb.cc
  USES optswarm::equivalence)
optswarm_embed(optswarm_rules kBuiltInRules built_in.txt)
optswarm_optimize(miner.cc)
