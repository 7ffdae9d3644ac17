package console

import (
	"fmt"
	"slices"
	"strings"

	"sitebox/internal/api"
	"sitebox/internal/getopt"
)

// OneCluster returns options that have no meaning without a federation.
func OneCluster(specs ...string) []getopt.Option {
	var options []getopt.Option
	for _, spec := range specs {
		options = append(options, getopt.Ignore(spec, "there is one cluster"))
	}
	return options
}

// CheckCluster returns an error if --clusters named only clusters other than this one.
func (c *Console) CheckCluster(name string) error {
	if len(c.clusters) == 0 || slices.ContainsFunc(c.clusters, func(asked string) bool {
		return strings.EqualFold(asked, name) || strings.EqualFold(asked, "all") || asked == "-1"
	}) {
		return nil
	}
	return fmt.Errorf("No cluster '%s' known by database.\nThe only cluster here is '%s'.", strings.Join(c.clusters, ","), name)
}

// NamedCluster is CheckCluster for a command that must know before it acts.
// It returns the cluster's name, or "" if --clusters was not given.
func (c *Console) NamedCluster() (string, error) {
	if len(c.clusters) == 0 {
		return "", nil
	}
	site, err := c.Site()
	if err != nil {
		return "", err
	}
	return site.Settings.Cluster, c.CheckCluster(site.Settings.Cluster)
}

// PrintTitle prints what goes above a listing's heads: the cluster if --clusters was given, and the time if it is dated.
func (c *Console) PrintTitle(cluster string, now api.Time, dated bool) {
	if len(c.clusters) > 0 {
		c.Printf("CLUSTER: %s\n", Clean(cluster))
	}
	if dated {
		c.Printf("%s\n", c.Clock().Heading(now))
	}
}
