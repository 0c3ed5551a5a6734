"""Function words only. General-purpose lists also drop "state" and "member", which matter in law."""

STOP_WORDS = {
    "en": """
        about above after again against all also although am among an and another any are as at be because
        been before being below between both but by can cannot could did do does doing during each either else
        etc every few for from further had has have having he her here hereby herein hers herself him himself
        his how however if in into is it its itself may me might more most must my neither no nor not of off
        on once only onto or other otherwise our ours out over own per same shall she should since so some
        such than that the their theirs them themselves then there thereby therefore therein thereof thereto
        these they this those though through throughout thus to too towards under unless until up upon us very
        via was we were what when where whereas whereby whether which while who whom whose why will with
        within without would yet you your ii iii iv vi vii viii ix
    """,
    "de": """
        ab aber alle allem allen aller alles als also am an andere anderem anderen anderer anderes auch auf
        aus außer bei beide beim bereits bis bzw da dabei dadurch dafür daher damit danach dann daran darauf
        daraus darf darin darüber darunter das dass davon dazu dem den denen denn der deren derer des deshalb
        dessen die dies diese diesem diesen dieser dieses doch dort du durch dürfen ein eine einem einen einer
        eines einige entweder er es etwa etwas falls für gegen gegenüber gemäß gewesen haben hat hatte hatten
        hier hierfür hierzu ich ihm ihn ihnen ihr ihre ihrem ihren ihrer ihres im in indem innerhalb ins ist
        je jede jedem jeden jeder jedes jedoch jene kann kein keine keinem keinen keiner können könnte man
        mehr mit muss müssen nach nachdem neben nicht noch nur ob obwohl oder ohne schon sehr sei sein seine
        seinem seinen seiner seines seit selbst sich sie sind so sofern solche solchen soll sollen sollte
        sollten sondern soweit sowie sowohl über um und uns unser unter vom von vor während war waren was
        weder wegen weil welche welchem welchen welcher wenn wer werden wie wir wird wo wobei worden wurde
        wurden zu zum zur zwar zwischen ii iii iv vi vii viii ix
    """,
    "el": """
        αι ακόμα ακόμη αλλά άλλα άλλες άλλη άλλο άλλοι άλλος άλλων αν ανά άνευ αντί από αυτά αυτές αυτή αυτήν
        αυτής αυτό αυτοί αυτόν αυτός αυτού αυτούς αυτών αφού για γιατί δε δεν δηλαδή διά διότι εάν εδώ είναι
        εις είτε είχαν είχε εκ εκεί εκείνη εκείνο εκείνος εκτός εν ένα έναν ένας ενός εντός ενώ εξ επειδή επί
        επίσης έτσι εφόσον έχει έχουν έως ήδη ήταν θα κάθε καθώς και κανείς κάποιος κατ κατά κι μας με μετά
        μεταξύ μέχρι μη μην μία μιας μόνο μπορεί μπορούν να οι όλα όλες όλη όλο όλοι όλων όμως οποία οποίας
        οποίες οποίο οποίοι οποίος οποίου οποίους οποίων όπου όπως όσα όσο όταν ότι ούτε όχι παρά περί πιο που
        πρέπει πριν προ προς σε στα στη στην στις στο στον στους συν τα τας τη την της τι τις το τον τότε του
        τους τούτο των υπ υπέρ υπό χωρίς ως ώστε
    """,
}
