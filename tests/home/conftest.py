from support.home import empty_house, house, speech

__all__ = ["empty_house", "house", "speech"]
