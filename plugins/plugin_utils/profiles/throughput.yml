---
description: General servers
governor: performance
reserved: none
confine: none
irq_mode: irqbalance
reasons:
  governor: cores start work at full speed
