// Command pulumi-resource-kubernetes serves Pulumi's Kubernetes provider, for
// sandboxes on networks that block its ordinary download.
package main

import "github.com/pulumi/pulumi-kubernetes/provider/v4/pkg/provider"

// The commit in go.mod lies between releases 4.24 and 4.25.
const version = "4.25.0-dev+f47bc2d6f199"

func main() {
	// Deployments need neither the schema nor the Terraform mapping.
	provider.Serve("kubernetes", version, nil, nil)
}
