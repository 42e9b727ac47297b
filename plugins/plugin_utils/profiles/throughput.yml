---
description: General servers
governor: performance
reserved: none
confine: none
irq_mode: irqbalance
advised_nps: 1
reasons:
  governor: cores start work at full speed
