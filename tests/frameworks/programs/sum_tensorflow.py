"""Sums 2**rank under MultiWorkerMirroredStrategy, which reads TF_CONFIG."""

import tensorflow as tf

from report import report

strategy = tf.distribute.MultiWorkerMirroredStrategy()
rank = strategy.cluster_resolver.task_id
share = strategy.run(lambda: tf.constant(2.0 ** rank))
report(rank, strategy.num_replicas_in_sync, strategy.reduce("SUM", share, axis=None))
