# Needs Kubeflow's training operator v1.
apiVersion: kubeflow.org/v1
kind: PyTorchJob
metadata:
  name: bert
spec:
  pytorchReplicaSpecs:
    Master:
      replicas: 1
      restartPolicy: Never
      template: {} # from pod.yaml
    Worker:
      replicas: 2
      restartPolicy: Never
      template: {} # from pod.yaml
