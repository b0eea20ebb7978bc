repo:
  namespace: sofie
  api: v2.0
