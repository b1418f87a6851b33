apiVersion: v2
name: greeter
version: 0.1.0
description: A small web server behind a load balancer, for the dev stack.
