# For a tap of your own, in which `source` is a link to a clone. docs/setup.md has the commands.
class Mmwd < Formula
  desc "One memory for all of a developer's AI coding sessions"
  head "file://#{File.expand_path("../source", __dir__)}", using: :git, branch: "main"

  depends_on "python@3.13"

  # The wheels' libraries have no room for the longer names that Homebrew would write into them.
  preserve_rpath

  def install
    system Formula["python@3.13"].opt_bin/"python3.13", "-m", "venv", libexec
    system libexec/"bin/pip", "install", "--prefer-binary", "--constraint", "requirements.lock", buildpath
    bin.install_symlink %w[mmwd mmwctl mmw-agent mmw-hub].map { |name| libexec/"bin"/name }
    generate_completions_from_executable(bin/"mmwctl", "completion")
  end

  def caveats
    "Run `mmwctl install` to start the service and register mmwd in your clients."
  end

  test do
    system bin/"mmwctl", "remember", "The walrus cache expires after 93 seconds"
    assert_match "93 seconds", shell_output("#{bin}/mmwctl search walrus")
  ensure
    quiet_system bin/"mmwctl", "stop"
  end
end
