ψσφ ©υϊ"5sXb
1Controller StatezR

ab*
d