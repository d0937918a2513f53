apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - stateful-set.yaml
  - service.yaml
# Name rollcall's image as your cluster pulls it, and add newTag if its tag differs.
images:
  - name: localhost/rollcall
    newName: localhost/rollcall
