version: 1
defaults:
  sources: [k8s]
targets:
  prod:
    stack: shop/web
    variables:
      REPLICAS: { default: 3 }
      API_TOKEN: { sensitive: true }
  preview:
    stack: shop-pr-${PR}/web
    createNamespace: true
    variables:
      PR: {}
      REPLICAS: { default: 1 }
      API_TOKEN: { sensitive: true }
