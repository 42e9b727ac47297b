---
description: General servers
governor: performance
reserved: none
confine: none
irq_mode: irqbalance
