package settings

// Stage holds the settings for sbatch --stage.
type Stage struct {
	Default bool `toml:"default" comment:"Whether batch jobs are staged unless they say --no-stage or --chdir."`
}
