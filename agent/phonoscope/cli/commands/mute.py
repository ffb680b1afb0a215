"""`phonoscope mute`"""

from phonoscope.cli import options


def command(state_dir: options.StateDir = None, config: options.ConfigFile = None) -> None:
    """Close the microphone, until `unmute` on this device."""
    from phonoscope.cli.state import find_state
    from phonoscope.delivery.local import ask_agent
    from phonoscope.delivery.mute import mute
    from phonoscope.errors import PhonoscopeError

    folder = find_state(config, state_dir)
    mute(folder, "local")
    response = ask_agent(folder, "mute")
    if response and not response.ok:
        raise PhonoscopeError(f"the agent did not close the microphone: {response.error}")
    if response:
        print("Muted: the agent has closed the microphone. `phonoscope unmute` opens it again.")
    else:
        print(f"Muted. No agent is running on {folder}; one that starts there will not listen.")
